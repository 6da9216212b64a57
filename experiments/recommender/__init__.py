"""Table 2 and Figure 7 of the CGF paper, with the repaired models and ALS beside them."""

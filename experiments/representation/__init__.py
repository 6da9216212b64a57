"""The experiments of "Counterfactually Fair Representation" (Zuo, Khalili and Zhang, NeurIPS 2023)."""

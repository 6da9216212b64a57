"""One equation for each affected column, which can recover a row's noise and replay it under other parents."""

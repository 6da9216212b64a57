"""Whole jobs as a user thinks of them. Each joins the layers below, and returns data for others to print."""

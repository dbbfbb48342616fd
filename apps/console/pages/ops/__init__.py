"""Health, pools, dependencies, and the orders that operators give."""

"""The turns and steps that operations share. Each file builds some, and has the functions that take them."""

"""What a back end must give the solver, and what the back ends have in common."""

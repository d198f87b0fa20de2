"""The dense back end: the chart is an array, and the plan becomes one vectorized kernel."""

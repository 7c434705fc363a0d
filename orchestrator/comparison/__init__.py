"""What analyses are made from: a sweep's outcomes, comparisons of its levels, and estimates."""

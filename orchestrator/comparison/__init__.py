"""What analyses are made from: a sweep's results, comparisons of its levels, and estimates."""

"""Tables and figures, for analyses to show their estimates. Only drawing imports matplotlib."""

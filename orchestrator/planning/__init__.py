"""From a job file to the tasks that it holds."""

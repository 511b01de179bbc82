"""Jobs: crawls whose progress outlives the process. docs/jobs.md has the guarantee and format."""

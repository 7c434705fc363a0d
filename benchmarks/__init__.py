"""Speed is checked here, never in a test. See docs/performance.md."""

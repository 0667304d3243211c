"""What `check` and the drain watch report: rules that make findings, and their fixes."""

package fleet

// Observed has an agent with dry-run on, which protects nothing.
const Observed Protection = "observed"

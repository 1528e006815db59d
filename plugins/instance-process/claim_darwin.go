package process

// claimPort grants every port, since macOS has no abstract sockets to hold a claim with.
func claimPort(int) bool { return true }

func renewClaim(int) {}

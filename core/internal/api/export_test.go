package api

// Patterns returns every route that the server itself guards.
func Patterns() (patterns []string) {
	for _, route := range new(Server).routes() {
		patterns = append(patterns, route.pattern)
	}
	return patterns
}

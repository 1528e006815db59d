package step

import (
	"hash/fnv"
	"time"
)

// Backoff returns the pause after the given number of failures in a row. It doubles from base up to
// limit, less a jitter of up to a third that is fixed by the key.
func Backoff(base, limit time.Duration, failures int, key string) time.Duration {
	pause := min(base<<min(max(failures-1, 0), 20), limit)
	return pause - Jitter(pause/3, key, failures)
}

// Jitter returns a share of a duration that its other arguments fix, and that is spread evenly over them.
func Jitter(of time.Duration, key string, round int) time.Duration {
	hash := fnv.New64a()
	hash.Write([]byte(key))
	hash.Write([]byte{byte(round)})
	// FNV leaves keys that differ only at the end close together; the multiplication spreads them.
	return time.Duration(float64(of) * float64((hash.Sum64()*0x9e3779b97f4a7c15)>>11) / (1 << 53))
}

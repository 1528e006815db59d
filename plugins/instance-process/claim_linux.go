package process

import (
	"errors"
	"net"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// claimTime is how long a new process has to bind its port before another provider may choose it.
const claimTime = time.Minute

// claims holds, by port, the timer that ends this process's latest claim.
var claims sync.Map

// claimPort reports whether no provider on this host has chosen the port lately, and keeps others from it.
// The claim is an abstract socket, which shares a port's network namespace and leaves nothing behind.
func claimPort(port int) bool {
	claim, err := net.ListenPacket("unixgram", "@remuda/port/"+strconv.Itoa(port))
	if err == nil {
		claims.Store(port, time.AfterFunc(claimTime, func() { claim.Close() }))
	}
	return !errors.Is(err, syscall.EADDRINUSE)
}

// renewClaim keeps others from the port of an instance that is not there to bind it.
func renewClaim(port int) {
	if expiry, ok := claims.Load(port); ok && expiry.(*time.Timer).Stop() {
		expiry.(*time.Timer).Reset(claimTime)
		return
	}
	claimPort(port)
}

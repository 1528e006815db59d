package process

import (
	"errors"
	"net"
	"strconv"
	"syscall"
	"time"
)

// claimTime is how long a new process has to bind its port before another provider may choose it.
const claimTime = time.Minute

// claimPort reports whether no provider on this host has chosen the port lately, and keeps others from it.
// The claim is an abstract socket, which shares a port's network namespace and leaves nothing behind.
func claimPort(port int) bool {
	claim, err := net.ListenPacket("unixgram", "@remuda/port/"+strconv.Itoa(port))
	if err == nil {
		time.AfterFunc(claimTime, func() { claim.Close() })
	}
	return !errors.Is(err, syscall.EADDRINUSE)
}

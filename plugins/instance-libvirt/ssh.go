package libvirt

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// sshConn is a connection through the ssh program. As with libvirt's own tools, the user's configuration,
// agent and jump hosts then all apply.
type sshConn struct {
	net.Conn
	kill context.CancelFunc
	// exited is closed once failure is set.
	exited  chan struct{}
	failure error
}

func sshArguments(e endpoint) []string {
	args := []string{"-T", "-e", "none", "-o", "BatchMode=yes", "-o", "ServerAliveInterval=15"}
	option := func(flag, value string) {
		if value != "" {
			args = append(args, flag, value)
		}
	}
	option("-l", e.User.Username())
	option("-p", e.Port())
	option("-i", e.Query().Get("keyfile"))
	if file := e.Query().Get("known_hosts"); file != "" {
		option("-o", "UserKnownHostsFile="+strconv.Quote(strings.ReplaceAll(file, "%", "%%")))
	}
	return append(args, "--", e.Hostname(), "virt-ssh-helper", string(e.driver()))
}

func dialSSH(ctx context.Context, e endpoint) (net.Conn, error) {
	ctx, kill := context.WithCancel(context.WithoutCancel(ctx))
	near, far := net.Pipe()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "ssh", sshArguments(e)...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = far, &stderr, time.Second
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		kill()
		return nil, err
	}
	conn := &sshConn{Conn: near, kill: kill, exited: make(chan struct{})}
	go func() { _, _ = io.Copy(stdin, far) }() // a failure is reported by the exit
	go func() {
		_ = cmd.Wait() // what it printed says more
		conn.failure = sshFailure(strings.Join(strings.Fields(stderr.String()), " "))
		close(conn.exited)
		far.Close()
	}()
	return conn, nil
}

func sshFailure(said string) error {
	err := fmt.Errorf("ssh ended: %s", said)
	if strings.Contains(said, "Permission denied") || strings.Contains(said, "Host key verification failed") {
		return denied(err)
	}
	return err
}

func (c *sshConn) Read(p []byte) (int, error) { return c.explain(c.Conn.Read(p)) }

func (c *sshConn) Write(p []byte) (int, error) { return c.explain(c.Conn.Write(p)) }

// explain gives what ssh said in place of the end of the pipe.
func (c *sshConn) explain(n int, err error) (int, error) {
	if err != nil {
		<-c.exited
		err = c.failure
	}
	return n, err
}

func (c *sshConn) Close() error {
	c.kill()
	err := c.Conn.Close()
	<-c.exited
	return err
}

package ec2fake

import "encoding/base64"

const consoleSize = 64 << 10

// Print writes to an instance's console.
func (c *Cloud) Print(id, text string) {
	c.change(id, func(i *Instance) {
		i.console += text
		i.console = i.console[max(len(i.console)-consoleSize, 0):]
	})
}

// getConsoleOutput gives a running Nitro instance's output only as the latest, and any other's only as posted.
func (c *Cloud) getConsoleOutput(r request) (any, *refusal) {
	found, refused := c.find(r.Get("InstanceId"))
	if refused != nil {
		return nil, refused
	}
	i, latest := found[0], r.Get("Latest") == "true"
	if latest && i.Type == XenType {
		return nil, badRequest("UnsupportedOperation", "The latest output is not supported for this instance type.")
	}
	var reply struct {
		Output string `xml:"output,omitempty"`
	}
	if live := i.Type != XenType && i.StateAt(c.now()) == "running"; latest == live {
		reply.Output = base64.StdEncoding.EncodeToString([]byte(i.console))
	}
	return reply, nil
}

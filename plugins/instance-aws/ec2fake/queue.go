package ec2fake

import (
	"crypto/md5"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"
)

type message struct {
	body        string
	receipt     string // of the latest delivery
	hiddenUntil time.Time
}

// Send puts any text in the queue.
func (c *Cloud) Send(body string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue = append(c.queue, &message{body: body})
}

// Queued counts the messages in the queue, hidden ones included.
func (c *Cloud) Queued() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.queue)
}

// announce queues an event as EventBridge would, and returns its time.
func (c *Cloud) announce(kind, id string) time.Time {
	at := c.now().UTC().Truncate(time.Second)
	c.queue = append(c.queue, &message{body: fmt.Sprintf(
		`{"version":"0","detail-type":%q,"source":"aws.ec2","account":%q,"time":%q,"region":%q,"detail":{"instance-id":%q}}`,
		kind, Account, at.Format(time.RFC3339), Region, id)})
	return at
}

// serveQueue speaks SQS's JSON protocol, and flattens a request into the parameters that the query protocol would have.
func (c *Cloud) serveQueue(w http.ResponseWriter, r *http.Request, name string) {
	var body struct {
		QueueURL                                                string
		MaxNumberOfMessages, VisibilityTimeout, WaitTimeSeconds int
		Entries                                                 []struct{ ID, ReceiptHandle string }
	}
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&body); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	params := url.Values{"QueueUrl": {body.QueueURL}}
	for param, n := range map[string]int{
		"MaxNumberOfMessages": body.MaxNumberOfMessages, "VisibilityTimeout": body.VisibilityTimeout, "WaitTimeSeconds": body.WaitTimeSeconds,
	} {
		if n != 0 {
			params.Set(param, strconv.Itoa(n))
		}
	}
	for n, entry := range body.Entries {
		params.Set(fmt.Sprintf("Entry.%d.ReceiptHandle", n+1), entry.ReceiptHandle)
	}

	c.answerJSON(w, r, name, params)
}

func checkQueue(r request, batch int) *refusal {
	switch {
	case r.Get("QueueUrl") != Queue:
		return badRequest("QueueDoesNotExist", "The specified queue does not exist.")
	case batch < 1 || batch > 10:
		return badRequest("InvalidParameterValue", "A call takes 1 to 10 messages.")
	default:
		return nil
	}
}

// receiveMessage never waits. It finds nothing for a short poll, and fewer messages than were asked for, as SQS may.
func (c *Cloud) receiveMessage(r request) (any, *refusal) {
	most := r.number("MaxNumberOfMessages")
	if refused := checkQueue(r, most); refused != nil {
		return nil, refused
	}
	type delivery struct{ Body, MD5OfBody, ReceiptHandle string }
	var reply struct {
		Messages []delivery `json:",omitempty"`
	}
	for _, m := range slices.Backward(c.queue) { // SQS promises no order.
		if r.number("WaitTimeSeconds") > 0 && len(reply.Messages) < (most+1)/2 && !c.now().Before(m.hiddenUntil) {
			m.receipt = fmt.Sprintf("receipt-%d-%d", len(c.calls), len(reply.Messages))
			m.hiddenUntil = c.now().Add(time.Duration(r.number("VisibilityTimeout")) * time.Second)
			reply.Messages = append(reply.Messages, delivery{m.body, fmt.Sprintf("%x", md5.Sum([]byte(m.body))), m.receipt})
		}
	}
	return reply, nil
}

func (c *Cloud) deleteMessageBatch(r request) (any, *refusal) {
	receipts := r.list("Entry.%d.ReceiptHandle")
	if refused := checkQueue(r, len(receipts)); refused != nil {
		return nil, refused
	}
	c.queue = slices.DeleteFunc(c.queue, func(m *message) bool { return slices.Contains(receipts, m.receipt) })
	return struct{}{}, nil
}

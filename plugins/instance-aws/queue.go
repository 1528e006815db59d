package aws

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// The queue is read by the list of the whole cluster, which only the leader makes. A Watcher would be a few
// seconds quicker, but would promise every change, and EventBridge tells nothing of status checks.
//
// A message stays in the queue until a list shows its notice in the instance's tag. So at every moment one
// or the other holds it for the next leader.

const (
	messagesPerCall = 10
	// redeliverSeconds is how long a message that was read is hidden, from a new leader too.
	redeliverSeconds = 10
)

// message is one from the queue. Its notice is zero if it is about something else.
type message struct {
	receipt    *string
	instanceID string
	notice     instance.Notice
	sentAt     time.Time
}

func parseMessage(received types.Message) message {
	var event struct {
		Type   string    `json:"detail-type"`
		Time   time.Time `json:"time"`
		Detail struct {
			InstanceID string `json:"instance-id"`
		} `json:"detail"`
	}
	m := message{receipt: received.ReceiptHandle}
	if json.Unmarshal([]byte(aws.ToString(received.Body)), &event) != nil {
		return m
	}
	m.instanceID, m.sentAt = event.Detail.InstanceID, event.Time.Truncate(time.Second)
	switch event.Type {
	case "EC2 Spot Instance Interruption Warning":
		m.notice = instance.Notice{Kind: instance.Termination, At: m.sentAt.Add(spotWarning)}
	case "EC2 Instance Rebalance Recommendation":
		m.notice = instance.Notice{Kind: instance.Advice, At: m.sentAt}
	}
	return m
}

func (p *provider) readsQueueFor(filter instance.Filter) bool {
	return p.queueURL != "" && len(filter.IDs) == 0 && len(filter.Tags) == 1 && filter.Tags[instance.TagCluster] == p.cluster
}

// receive posts the queue's notices until it is empty or patience ends. A failure is only logged.
func (p *provider) receive(ctx context.Context) (messages []message) {
	// The last call gets time to end, since one that is cut short may hide messages that nobody has read.
	ctx, cancel := context.WithTimeout(ctx, 2*noticePatience)
	defer cancel()
	request := &sqs.ReceiveMessageInput{
		QueueUrl:            &p.queueURL,
		MaxNumberOfMessages: messagesPerCall,
		VisibilityTimeout:   redeliverSeconds,
		WaitTimeSeconds:     1, // Without a wait, SQS asks only some of its servers.
	}
	for began := time.Now(); time.Since(began) < noticePatience; {
		reply, err := p.sqs.ReceiveMessage(ctx, request)
		if err != nil {
			p.log.Warn("notices may be late", "error", classify(err, "reading the notice queue"))
			return messages
		}
		if len(reply.Messages) == 0 {
			return messages
		}
		for _, received := range reply.Messages {
			m := parseMessage(received)
			p.notices.post(m.instanceID, m.notice)
			messages = append(messages, m)
		}
	}
	return messages
}

// settle stores the messages' notices in tags, and deletes the messages that are no longer needed.
// Whatever fails, or finds no time, is done when its message comes again.
func (p *provider) settle(ctx context.Context, messages []message, machines []machine) {
	if len(messages) == 0 {
		return
	}
	byID := lo.KeyBy(machines, func(m machine) string { return m.ID })
	var spent []message
	unstored := map[string]instance.Notice{}
	for _, received := range messages {
		m, ours := byID[received.instanceID]
		switch {
		case received.notice.Kind != "" && !ours && time.Since(received.sentAt) < p.info.ListLag:
			// The instance may be too new to be listed.
		case ours && m.State != instance.Gone && outranks(m.spotNotice, m.stored):
			unstored[m.ID] = m.spotNotice
		default:
			spent = append(spent, received)
		}
	}

	ctx, cancel := context.WithTimeout(ctx, noticePatience)
	defer cancel()
	if err := p.deleteMessages(ctx, spent); err != nil {
		p.log.Warn("old messages stay in the notice queue", "error", err)
	}
	for id, notice := range unstored {
		err := p.Tag(ctx, id, map[string]string{noticeTag: formatNotice(notice)})
		if err != nil {
			p.log.Warn("a notice stays in the queue", "error", err)
		}
		if ctx.Err() != nil || sdk.ClassOf(err) == sdk.Throttled {
			return
		}
	}
}

func (p *provider) deleteMessages(ctx context.Context, messages []message) error {
	for batch := range slices.Chunk(messages, messagesPerCall) {
		entries := lo.Map(batch, func(m message, i int) types.DeleteMessageBatchRequestEntry {
			return types.DeleteMessageBatchRequestEntry{Id: aws.String(strconv.Itoa(i)), ReceiptHandle: m.receipt}
		})
		if _, err := p.sqs.DeleteMessageBatch(ctx, &sqs.DeleteMessageBatchInput{QueueUrl: &p.queueURL, Entries: entries}); err != nil {
			return classify(err, "deleting from the notice queue")
		}
	}
	return nil
}

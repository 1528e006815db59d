package fleet

// Receiver is a notify block: where some events are sent.
type Receiver struct {
	Name string
	// URL and Secret are both secret. An empty Secret means that messages are not signed.
	URL, Secret string
	// Slack has messages sent in Slack's format, and not as the events' JSON.
	Slack bool
	// Events lists the types to send. Without any, all warnings are sent.
	Events []string
}

// Notification is an event that a receiver has yet to accept.
type Notification struct {
	Receiver string `json:"receiver"`
	Event    Event  `json:"event"`
	// Folded is set in a summary, and counts the events that it stands for.
	Folded []EventTally `json:"folded,omitempty"`
}

// EventTally counts events of one type. Its Group is empty for those of no group, or of too many to list.
type EventTally struct {
	Type  string `json:"type"`
	Group string `json:"group,omitempty"`
	Count int    `json:"count"`
	// Last is the start of the latest one's message.
	Last string `json:"last"`
}

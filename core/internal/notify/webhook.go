package notify

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

const (
	deliveryTimeout = 10 * time.Second
	// maxSlackBytes is the length beyond which Slack advises against a message's text.
	maxSlackBytes = 4000
)

// errMessageRefused is an answer that finds fault with one message, and not with the URL or the receiver.
var errMessageRefused = errors.New("it refuses a message")

// deliver makes one try. It follows no redirect, and its errors hold neither the URL nor the receiver's words.
func (c *courier) deliver(ctx context.Context, n fleet.Notification) error {
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	body := c.body(n)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL, bytes.NewReader(body))
	if err != nil {
		return errors.New("its url is invalid")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "remuda")
	request.Header.Set("Remuda-Cluster", c.config.Cluster)
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	if c.Secret != "" {
		mac := hmac.New(sha256.New, []byte(c.Secret))
		mac.Write(body)
		request.Header.Set("Remuda-Signature", "sha256="+hex.EncodeToString(mac.Sum(nil)))
	}
	response, err := c.config.Transport.RoundTrip(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("it did not answer within %s", deliveryTimeout)
	}
	if err != nil {
		return errors.New(fleet.NewScrubber([]string{request.URL.Hostname()}).Scrub(err.Error()))
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 4096) // so that the connection can be used again
	switch code := response.StatusCode; {
	case code/100 == 2:
		return nil
	case slices.Contains([]int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}, code):
		return fmt.Errorf("%w with %d %s; check its format", errMessageRefused, code, http.StatusText(code))
	default:
		return fmt.Errorf("it answers %d %s", code, http.StatusText(code))
	}
}

// slackEscapes are the characters with which Slack makes links and mentions.
var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func (c *courier) body(n fleet.Notification) []byte {
	if !c.Slack {
		return fleet.AsJSON(struct {
			fleet.Event
			Folded []fleet.EventTally `json:"folded,omitempty"`
		}{n.Event, n.Folded})
	}
	e := n.Event
	where, what := strings.TrimSuffix(c.config.Cluster+"/"+e.Group, "/"), strings.TrimSuffix(e.Type+" by "+e.Actor, " by ")
	text := fmt.Sprintf("[%s] %s: %s\n%s%s", where, what, e.Message, e.Comment, e.Output)
	return fleet.AsJSON(struct {
		Text        string `json:"text"`
		Markdown    bool   `json:"mrkdwn"`
		UnfurlLinks bool   `json:"unfurl_links"`
		UnfurlMedia bool   `json:"unfurl_media"`
	}{Text: slackEscapes.Replace(fleet.Clip(strings.TrimSpace(text), maxSlackBytes))})
}

// Package measure reads one number from Prometheus or from a command, for the autoscaler and for gates.
package measure

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remuda/remuda/core/internal/command"
	"github.com/remuda/remuda/core/internal/fleet"
)

// Timeout bounds one reading.
const Timeout = 10 * time.Second

const (
	// maxReplyBytes is far more than one value takes.
	maxReplyBytes = 1 << 20
	// maxQuoted bounds what an error repeats of another program's words.
	maxQuoted = 200
)

// NoDataError is an answer that is sound but holds no number.
type NoDataError struct{ What, Hint string }

func (e NoDataError) Error() string { return e.What + "; " + e.Hint }

// Variable is something that a source is told.
type Variable struct{ Name, Value string }

// Expand puts each variable's value in place of $(NAME), in a source's query and command.
func Expand(source fleet.Source, variables []Variable) fleet.Source {
	var pairs []string
	for _, v := range variables {
		pairs = append(pairs, "$("+v.Name+")", v.Value)
	}
	replacer := strings.NewReplacer(pairs...)
	source.Query, source.Command = replacer.Replace(source.Query), slices.Clone(source.Command)
	for i, word := range source.Command {
		source.Command[i] = replacer.Replace(word)
	}
	return source
}

// Read returns a source's number, which may be NaN or infinite. A command gets the variables in its environment.
func Read(ctx context.Context, source fleet.Source, run command.Runner, variables ...Variable) (float64, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, Timeout, fmt.Errorf("timed out after %s", Timeout))
	defer cancel()
	if source.Prometheus != "" {
		return samplePrometheus(ctx, source.Prometheus, source.Query)
	}
	program := command.Command{Argv: source.Command}
	for _, v := range variables {
		program.Env = append(program.Env, v.Name+"="+v.Value)
	}
	return sampleCommand(ctx, run, program)
}

func sampleCommand(ctx context.Context, run command.Runner, program command.Command) (float64, error) {
	output, err := run(ctx, program)
	if err != nil {
		return 0, fmt.Errorf("%w%s", err, quoted(output.Combined))
	}
	printed := strings.TrimSpace(output.Stdout)
	if printed == "" {
		return 0, NoDataError{program.Argv[0] + " printed nothing", "it must print one number, such as 12.5"}
	}
	value, err := strconv.ParseFloat(printed, 64)
	if err != nil {
		return 0, fmt.Errorf("%s must print one number, such as 12.5, and nothing else%s", program.Argv[0], quoted(output.Stdout))
	}
	return value, nil
}

// quoted returns another program's words as the end of an error. They are given whole or not at
// all, since a secret that was cut or escaped could no longer be found and scrubbed.
func quoted(words string) string {
	words = strings.TrimSpace(words)
	if words == "" || len(words) > maxQuoted {
		return ""
	}
	return ": " + words
}

// client follows no redirect: one would drop the query, or take the credentials elsewhere.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// samplePrometheus runs an instant query. Its errors name only the server's host, since the rest of
// the address may hold credentials.
func samplePrometheus(ctx context.Context, address, query string) (float64, error) {
	base, err := url.Parse(address)
	if err != nil {
		return 0, errors.New("the address of Prometheus is not a URL")
	}
	value, err := queryPrometheus(ctx, base, query)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	if err != nil {
		return 0, fmt.Errorf("querying %s: %w", base.Host, err)
	}
	return value, nil
}

func queryPrometheus(ctx context.Context, base *url.URL, query string) (float64, error) {
	endpoint := base.JoinPath("api/v1/query")
	parameters := endpoint.Query()
	parameters.Set("query", query)
	endpoint.RawQuery = parameters.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, endpoint.String(), nil)
	if err != nil {
		return 0, err
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	if err != nil {
		return 0, err
	}
	if len(body) > maxReplyBytes {
		return 0, fmt.Errorf("the reply is over %d MiB; %s", maxReplyBytes>>20, aggregateHint)
	}

	var reply reply
	err = json.Unmarshal(body, &reply)
	switch {
	case response.StatusCode != http.StatusOK || reply.Status == "error":
		return 0, fmt.Errorf("status %d%s", response.StatusCode, quoted(reply.Error))
	case err != nil || reply.Status != "success":
		return 0, errors.New("the reply is not from the Prometheus API; check the address")
	}
	for _, warning := range reply.Warnings {
		// A server that could reach only some of its data says so here, and its sum is too low.
		// Remarks on the query itself start otherwise.
		if !strings.HasPrefix(warning, "PromQL ") {
			return 0, fmt.Errorf("the result may be incomplete%s", quoted(warning))
		}
	}
	return reply.value()
}

const aggregateHint = "the query must give one number, as sum(...) does"

// reply is the part of Prometheus's answer that matters here.
type reply struct {
	Status   string   `json:"status"`
	Error    string   `json:"error"`
	Warnings []string `json:"warnings"`
	Data     struct {
		ResultType string          `json:"resultType"`
		Result     json.RawMessage `json:"result"`
	} `json:"data"`
}

// point is a time, and a number written as a string.
type point [2]json.RawMessage

func (r reply) value() (float64, error) {
	var only point
	switch r.Data.ResultType {
	case "scalar":
		if err := json.Unmarshal(r.Data.Result, &only); err != nil {
			return 0, err
		}
	case "vector":
		var series []struct {
			Value point `json:"value"`
		}
		switch err := json.Unmarshal(r.Data.Result, &series); {
		case err != nil:
			return 0, err
		case len(series) == 0:
			return 0, NoDataError{"the query matched nothing", `if that means no load, end it with "or vector(0)"`}
		case len(series) > 1:
			return 0, fmt.Errorf("the query gave %d series; %s", len(series), aggregateHint)
		}
		only = series[0].Value
	default:
		return 0, fmt.Errorf("the query gave a %.20s; %s", r.Data.ResultType, aggregateHint)
	}
	value, err := strconv.ParseFloat(strings.Trim(string(only[1]), `"`), 64)
	if err != nil {
		return 0, errors.New("the result holds no number; " + aggregateHint)
	}
	return value, nil
}

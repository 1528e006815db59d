package gcefake

import (
	"maps"
	"slices"
	"time"
)

type operation struct {
	home string // its zone or region

	Name              string `json:"name"`
	OperationType     string `json:"operationType"`
	Status            string `json:"status"`
	InsertTime        string `json:"insertTime"`
	TargetLink        string `json:"targetLink,omitempty"`
	TargetID          string `json:"targetId,omitempty"`
	ClientOperationID string `json:"clientOperationId,omitempty"`
	OperationGroupID  string `json:"operationGroupId,omitempty"`
	HTTPErrorStatus   int    `json:"httpErrorStatusCode,omitempty"`
	Error             struct {
		Errors []problem `json:"errors"`
	} `json:"error,omitzero"`
	Bulk struct {
		PerLocationStatus map[string]bulkStatus `json:"perLocationStatus"`
	} `json:"instancesBulkInsertOperationMetadata,omitzero"`
}

// problem is an operation's error or a list's warning.
type problem struct {
	Code    string `json:"code"`
	Message string `json:"message,omitempty"`
}

type bulkStatus struct {
	Status  string `json:"status"`
	Target  int    `json:"targetVmCount"`
	Created int    `json:"createdVmCount"`
	Failed  int    `json:"failedToCreateVmCount"`
	Deleted int    `json:"deletedVmCount"`
}

func (c *Cloud) newOperation(home, kind, target string) *operation {
	op := &operation{
		Name: "operation-" + c.nextNumber(), home: home, OperationType: kind,
		Status: "RUNNING", InsertTime: timestamp(c.now), TargetLink: target,
	}
	c.operations[op.Name] = op
	return op
}

// accept starts the operation of a request.
func (c *Cloud) accept(r *request, kind, target string) *operation {
	op := c.newOperation(r.home(), kind, target)
	if op.ClientOperationID = r.URL.Query().Get("requestId"); op.ClientOperationID != "" {
		c.requests[place{r.home(), op.ClientOperationID}] = op
	}
	return op
}

// perform accepts a request whose effect comes after a delay, unless a late fault fails it.
func (c *Cloud) perform(r *request, kind, target string, delay time.Duration, effect func()) *operation {
	op := c.accept(r, kind, target)
	c.after(delay, func() {
		if !r.fault.Late {
			effect()
		}
		op.end(r.lateFault())
	})
	return op
}

func (r *request) lateFault() *refusal {
	if !r.fault.Late {
		return nil
	}
	return r.fault.refusal()
}

func (op *operation) end(failure *refusal) {
	op.Status = "DONE"
	if failure != nil {
		op.HTTPErrorStatus, op.Error.Errors = failure.status, []problem{{failure.reason, failure.message}}
	}
}

func (c *Cloud) getOperation(r *request) (any, *refusal) {
	op := c.operations[r.PathValue("operation")]
	if op == nil || op.home != r.home() {
		return nil, notFound(r.URL.Path)
	}
	return op, nil
}

func (c *Cloud) listOperations(r *request) (any, *refusal) {
	selects, refused := parseFilter(r, "clientOperationId", "operationGroupId", "operationType", "status")
	if refused != nil {
		return nil, refused
	}
	var found []*operation
	for _, name := range slices.Sorted(maps.Keys(c.operations)) {
		op := c.operations[name]
		fields := map[string]string{
			"clientOperationId": op.ClientOperationID, "operationGroupId": op.OperationGroupID, "operationType": op.OperationType, "status": op.Status,
		}
		if op.home == r.home() && selects(fields) {
			found = append(found, op)
		}
	}
	return paginate(c, r, found, func(op *operation) string { return op.Name })
}

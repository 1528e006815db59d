package aws

import (
	"io"
	"net/http"
	"strings"
	"testing"

	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/stretchr/testify/require"
)

func TestRequestBodyEndsCleanlyAfterAQuickReply(t *testing.T) {
	var body io.Reader
	replyAtOnce := smithyhttp.ClientDoFunc(func(r *http.Request) (*http.Response, error) {
		body = r.Body
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
	})
	request, err := smithyhttp.NewStackRequest().(*smithyhttp.Request).SetStream(strings.NewReader("Action=RunInstances"))
	require.NoError(t, err)
	_, _, err = smithyhttp.NewClientHandlerWithOptions(plainBodyClient{replyAtOnce}).Handle(t.Context(), request)
	require.NoError(t, err)

	_, err = io.Copy(io.Discard, body) // as net/http does, when it gets round to it
	require.NoError(t, err)
}

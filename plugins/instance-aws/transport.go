package aws

import (
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// plainBodyClient works around a race in smithy-go v1.28, which closes a request's body as soon as the
// reply begins. If net/http has yet to check the body for extra bytes, the closed body's WriteTo fails
// with io.EOF, and the connection is dropped in mid-reply. Read ends cleanly, so WriteTo is hidden.
type plainBodyClient struct{ next aws.HTTPClient }

func (c plainBodyClient) Do(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		request.Body = struct{ io.ReadCloser }{request.Body}
	}
	return c.next.Do(request)
}

package forge

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ace-authority/ace/protocol"
)

const (
	// replyTimeout is how long a forge may take over one request.
	replyTimeout = 90 * time.Second
	// limitedTries is how often a request is made while a rate limit turns it away.
	limitedTries = 4
	maxComplaint = 600
)

// httpClient gives both SDKs the same rules. Every answer but a success is an error, so no redirect is followed with the token.
func httpClient(token string) *http.Client {
	// On a connection that it reuses, net/http may send a request again by itself.
	return &http.Client{Transport: transport{&http.Transport{DisableKeepAlives: true, ResponseHeaderTimeout: replyTimeout, TLSHandshakeTimeout: replyTimeout}, token}}
}

type transport struct {
	next  http.RoundTripper
	token string
}

// RoundTrip sends a request again only after a rate limit, which says that it was not carried out.
func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	for try := 1; ; try++ {
		if check, isSet := ctx.Value(preconditionKey{}).(func() error); isSet && request.Method != http.MethodGet {
			if err := check(); err != nil {
				return nil, err
			}
		}
		response, err := t.send(request)
		if err != nil || response.StatusCode/100 == 2 {
			return response, err
		}
		body := t.complaint(response)
		refusal := &Refusal{Status: response.StatusCode, Cause: fmt.Sprintf("the forge answered %s: %s", response.Status, strings.Join(strings.Fields(body), " "))}
		// A gateway's error, or its time limit, says nothing of what the forge behind it did.
		if status := response.StatusCode; status/100 != 4 && status != http.StatusMovedPermanently || status == http.StatusRequestTimeout || status > http.StatusUnavailableForLegalReasons {
			return nil, errors.New(refusal.Cause)
		}
		pause, limited := backOff(response, body, try)
		if !limited {
			return nil, refusal
		}
		refusal.Obstacle = protocol.ObstacleTransient
		if deadline, bounded := ctx.Deadline(); try == limitedTries || bounded && time.Until(deadline) < pause {
			refusal.Cause += fmt.Sprintf("; its rate limit allows another try in %s", pause.Round(time.Second))
			return nil, refusal
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, refusal
		}
	}
}

// complaint returns the start of an answer. It masks the token before the cut, as nothing could recognize a part of it later.
func (t transport) complaint(response *http.Response) string {
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, int64(maxComplaint+len(t.token))))
	masked := strings.ReplaceAll(string(body), t.token, strings.Repeat("*", len(t.token)))
	return masked[:min(len(masked), maxComplaint)]
}

// send tells a request that never had a connection from one that may have arrived.
func (t transport) send(request *http.Request) (*http.Response, error) {
	var connected atomic.Bool
	request = request.Clone(httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}))
	if request.GetBody != nil {
		var err error
		if request.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	response, err := t.next.RoundTrip(request)
	if err != nil && !connected.Load() {
		return nil, &Refusal{Cause: "the forge cannot be reached: " + err.Error(), Obstacle: protocol.ObstacleTransient}
	}
	return response, err
}

// backOff reads a rate limit: Retry-After, or else the reset of a used-up quota, or else a minute that doubles.
func backOff(response *http.Response, body string, try int) (pause time.Duration, limited bool) {
	if response.StatusCode != http.StatusTooManyRequests && response.StatusCode != http.StatusForbidden {
		return 0, false
	}
	header := response.Header
	if seconds, err := strconv.ParseUint(header.Get("Retry-After"), 10, 31); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return time.Until(at), true
	}
	if reset, err := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64); err == nil && header.Get("X-RateLimit-Remaining") == "0" {
		return max(time.Until(time.Unix(reset, 0)), time.Second), true
	}
	return time.Minute << (try - 1), response.StatusCode == http.StatusTooManyRequests || strings.Contains(body, "rate limit")
}

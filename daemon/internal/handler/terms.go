package handler

import "github.com/ace-authority/ace/protocol"

// fetchTerms answers with no part if the attempt has no terms.
func fetchTerms(c *call, _ protocol.Empty) (emptyResponse, error) {
	blob := c.view.Attempt.Terms
	if blob == nil {
		return respond(c, protocol.Empty{})
	}
	terms, err := c.readBlob(*blob)
	if err != nil {
		return emptyResponse{}, err
	}
	return respond(c, protocol.Empty{}, protocol.BytesSource(terms))
}

func (c *call) readTerms() (terms protocol.Terms, err error) {
	if blob := c.view.Attempt.Terms; blob != nil {
		err = c.decodeBlob(*blob, &terms)
	}
	return terms, err
}

package provider

import (
	"encoding/base64"
	"fmt"
	"time"
)

// Tokens are the made-up tokens of one login.
type Tokens struct {
	Access  string `json:"access_token"`
	Refresh string `json:"refresh_token"`
	ID      string `json:"id_token"`
	Scope   string `json:"scope"`
	// LifetimeSeconds is negative if Access has expired.
	LifetimeSeconds int64 `json:"expires_in"`
}

// newTokens returns tokens that differ for each serial. They are JSON Web Tokens, because Codex reads their claims.
func newTokens(serial int, lifetime time.Duration) Tokens {
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Sprintf(`{"exp":%d,"email":"zoe@example.invalid","https://api.openai.com/auth":{"chatgpt_plan_type":"plus","chatgpt_account_id":"account","chatgpt_user_id":"user"}}`,
		time.Now().Add(lifetime).Unix())
	token := encode([]byte(`{"alg":"none"}`)) + "." + encode([]byte(claims)) + "."
	return Tokens{fmt.Sprintf("%saccess-%d", token, serial), fmt.Sprintf("made-up-refresh-%d", serial), token + "identity", "user:inference user:profile", int64(lifetime.Seconds())}
}

// FormatLogin returns the login file in which the named agent would keep t.
func (t Tokens) FormatLogin(agent string) string {
	expiry := time.Now().UnixMilli() + 1000*t.LifetimeSeconds
	switch agent {
	case "claude":
		return fmt.Sprintf(`{"claudeAiOauth":{"accessToken":%q,"refreshToken":%q,"expiresAt":%d,"scopes":["user:inference","user:profile"],"subscriptionType":"max"}}`, t.Access, t.Refresh, expiry)
	case "codex":
		return fmt.Sprintf(`{"auth_mode":"chatgpt","tokens":{"access_token":%q,"refresh_token":%q,"id_token":%q,"account_id":"account"},"last_refresh":%q}`,
			t.Access, t.Refresh, t.ID, time.Now().UTC().Format(time.RFC3339))
	}
	return fmt.Sprintf(`{"access_token":%q,"refresh_token":%q,"token_type":"Bearer","expiry_date":%d}`, t.Access, t.Refresh, expiry)
}

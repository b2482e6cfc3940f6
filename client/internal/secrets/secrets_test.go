package secrets_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/ace-authority/ace/client/internal/secrets"
	"github.com/ace-authority/ace/protocol"
)

// checkValues requires that found has the value expected and, if that is "", that it has nothing.
func checkValues(t *testing.T, input string, found []protocol.Secret, expected string) {
	t.Helper()
	var values []string
	for _, secret := range found {
		if values = append(values, string(secret.Value)); strings.Contains(secret.Source, string(secret.Value)) {
			t.Errorf("%q: the source %q quotes its value", input, secret.Source)
		}
	}
	if expected == "" && len(values) > 0 || expected != "" && !slices.Contains(values, expected) {
		t.Errorf("%q: found %q, expected %q", input, values, expected)
	}
}

func TestFindInEnvironment(t *testing.T) {
	vendorToken := "ghp_" + strings.Repeat("madeUp", 6)
	for entry, expected := range map[string]string{
		"SERVICE_API_KEY=swordfish":                           "swordfish",
		"PGPASSWORD=two words":                                "two words",
		"npm_config__authToken=made-up":                       "made-up",
		"SECRET_KEY_BASE=made-up":                             "made-up",
		"MYSQL_PWD=made-up":                                   "made-up",
		"AWS_SECRET_ACCESS_KEY=/made/up+value":                "/made/up+value",
		"OPENAI_KEY=made-up-value-of-letters":                 "made-up-value-of-letters",
		"AUTHORIZATION=Bearer made0up1made2up3made4up":        "made0up1made2up3made4up",
		"DATABASE_URL=postgres://app:p@ss-word@db/app":        "p@ss-word",
		"SLACK_WEBHOOK_URL=https://h.invalid/made0up1made2up": "https://h.invalid/made0up1made2up",
		"ANYTHING=" + vendorToken:                             vendorToken,

		"PWD=/home/someone/project": "", "OLDPWD=/home/someone": "", "SSH_AUTH_SOCK=/tmp/agent.1": "", "XAUTHORITY=/home/someone/.Xauthority": "",
		"GIT_AUTHOR_NAME=Some Author": "", "GIT_CONFIG_KEY_0=url.https://h.invalid/.insteadOf": "", "MAX_OUTPUT_TOKENS=100000": "",
		"TOKENIZERS_PARALLELISM=enabled": "", "PASSWORD_STORE_DIR=/nonexistent/store": "", "GOOGLE_APPLICATION_CREDENTIALS=/": "",
		"KEYBOARD_LAYOUT=english": "", "AUTH_TYPE=kerberos": "", "POSTGRES_PASSWORD=postgres": "", "API_KEY=12345": "", "SORT_KEY=created": "",
		"GOPRIVATE=example.invalid/*": "", "NEXT_PUBLIC_API_KEY=made0up1made2up3": "", "COMMIT_SHA=0123456789abcdef0123": "", "BYPASS=everything": "",
		"DATABASE_URL=postgres://postgres:postgres@localhost/app": "",
	} {
		checkValues(t, entry, secrets.FindInEnvironment([]string{entry}), expected)
	}
}

func TestFindInFile(t *testing.T) {
	keyLine := strings.Repeat("madeUp0/", 8)
	key := "-----BEGIN PRIVATE" + " KEY-----\n" + keyLine + "\n" + keyLine + "\n-----END PRIVATE KEY-----\n"
	for _, test := range []struct{ path, content, expected string }{
		{".env", "\ufeffDB_PASSWORD=made-up\r\nOTHER=1\r\n", "made-up"},
		{".env", "export TOKEN='made # up' # rotated\n", "made # up"},
		{".env", "TOKEN = made-up # rotated\n", "made-up"},
		{".env", `TOKEN="made\"up"`, `made"up`},
		{".env", "TOKEN=café-made-up\n", "café-made-up"},
		{".env", "# was caf\xe9\nTOKEN=made-up\n", "made-up"},
		{".env", "# OLD_TOKEN=made-up\n", "made-up"},
		{".env", "EMPTY=\nTOKEN=made-up\n", "made-up"},
		{"apps/web/.env.local", "STRIPE=made-up-value-of-letters\n", "made-up-value-of-letters"},
		{".env", "DB=Server=db;User Id=app;Password=made-up;\n", "made-up"},
		{".env", "A_PASSWORD=[k9Xq!v\nB=1\n", "[k9Xq!v"},
		{".env", "A_PASSWORD={k9Xq!v", "{k9Xq!v"},
		{".env", "A_PASSWORD=$uperSecret\n", "$uperSecret"},
		{".env", "PUBLIC_API_SECRET=made-up\n", "made-up"},
		{".env", "SECRET_ID=made-up\n", "made-up"},
		{".env", "STRIPE=made-up-0123456789\n", "made-up-0123456789"},
		{"config/local.json", `{"a":[1],"b":{"password":"made-up"}}`, "made-up"},
		{"settings.xml", "<server><id>x</id><password>made-up</password></server>", "made-up"},
		{"local.yml", "api_key: >-\n  made-up\n", "made-up"},
		{"local.json", `{"apiKeys": ["made-up"]}`, "made-up"},
		{".env", "URL=https://me:made%40up@h.invalid\n", "made@up"},
		{".env", "TOKEN=\"first-line-of-it\nsecond-line-of-it\"\n", "second-line-of-it"},
		{".env", "REDIS_URL=redis://:made-up@localhost\n", "made-up"},
		{".env", "SIGNING=\"" + key + "\"\n", keyLine},
		{"deploy_key", key, keyLine},
		{"account.json", `{"type":"service_account","private_key":"` + strings.ReplaceAll(key, "\n", `\n`) + `"}`, keyLine},
		{"config/local.json", `{"db": {"host": "db.internal", "password": "made-up"}}`, "made-up"},
		{"config/local.yml", "db:\n  clientSecret: made-up\n", "made-up"},
		{"config/local.yml", "db: {user: app, password: made-up}\n", "made-up"},
		{"local_settings.py", "SECRET_KEY = 'made-up'\n", "made-up"},
		{".npmrc", "//registry.invalid/:_authToken=made-up\n", "made-up"},
		{".netrc", "machine h.invalid login me password made-up\n", "made-up"},
		{".pgpass", "localhost:5432:app:me:made-up\n", "made-up"},
		{"config/master.key", "madeupvalue\n", "madeupvalue"},
		{"secrets/db", "made:up=value\n", "made:up=value"},
		{"token.txt", "made-up\n", "made-up"},
		{"store.p12", "\x30\x82\x00binary", "\x30\x82\x00binary"},

		{".env", "NODE_ENV=development\nPORT=3000\nDEBUG=true\nAPP_URL=http://localhost:3000/dashboard\nAPP_NAME=my-application-name\n" +
			"MODEL=some-model-4-5-20250929\nMAIL=someone@example.invalid\nGREETING=hello to the whole world\nAPI_KEY=your-key-here\nTOKEN=${OTHER_TOKEN}\n", ""},
		{".env", "GOOGLE_APPLICATION_CREDENTIALS=./gcp/key.json\nAUTH_TOKEN_HEADER=Authorization\nPASSWORD_HASHER=bcrypt\nJWT_COOKIE=access_token\n" +
			"DEFAULT_ADMIN_ROLE=organization_admin\nRUST_LOG=tower_http=debug\nCREDENTIALS=service-account.json\n", ""},
		{".env", "TZ=America/Argentina/Buenos_Aires\nALLOWED_HOSTS=localhost,127.0.0.1\nPASSWORD_HASHER=argon2id\nNODE_OPTIONS=--max-old-space-size=4096\n" +
			"DATABASE_URL=postgresql://myapp:myapp_dev@localhost/myapp_dev\n", ""},
		{"config/local.py", "password = read_password()\n", ""},
		{"package-lock.json", `{"integrity": "sha512-made0up1made2up3made4up", "registry-auth-token": "^5.0.1"}`, ""},
		{"cert.pem", "-----BEGIN CERTIFICATE-----\n" + keyLine + "\n-----END CERTIFICATE-----\n", ""},
		{"deps/version", "1.0-release\n", ""},
		{"data.bin", "\x00\x01password=made-up", ""},
	} {
		checkValues(t, test.path+": "+test.content, secrets.FindInFile(test.path, []byte(test.content)), test.expected)
	}
}

package config

import (
	"strings"
	"testing"
)

const servicePolicy = `{"schema": "ace.services/v1", "credentials": {"token": "/etc/keys/forge"},
	"forges": {"lab": {"provider": "gitea", "url": "https://forge.example", "credential": "token", "repositories": ["team/web"],
		"base_refs": ["main"], "head_refs": ["*"], "grants": {"create": ["worker"]}}},
	"operations": {"deploy": {"argv": ["/opt/deploy"], "inspect": ["/opt/deployed"], "targets": ["live"], "grants": ["supervisor"], "input": {"n": "1|2"}}}}`

func TestServicePolicyMayBeSavedOnWindows(t *testing.T) {
	if _, err := ParseServicePolicy("policy", []byte("\ufeff"+strings.ReplaceAll(servicePolicy, "\n", "\r\n"))); err != nil {
		t.Error(err)
	}
}

func TestServicePolicyRefusesWhatWouldWeakenIt(t *testing.T) {
	policy := must(ParseServicePolicy("policy", []byte(servicePolicy)))
	if forge, deploy := policy.Forges["lab"], policy.Operations["deploy"]; forge.MayPush("main") || !forge.MayPush("work") || deploy.Accepts("n", "1\n2") || !deploy.Accepts("n", "2") {
		t.Errorf("%+v admits a base as the head, or part of a value", policy)
	}
	for _, c := range [][3]string{
		{"https://forge.example", "http://forge.example", "url: must be an https address"},
		{"https://forge.example", "https://me:secret@forge.example", "url: must be an https address"},
		{"team/web", "team/../x", "each as OWNER/NAME"},
		{"team/web", "team/web.git", "with no .git"},
		{`"credential": "token"`, `"credential": "other"`, "must name one of"},
		{`["worker"]`, `["reviewer"]`, "grants.create[0]: must be one of"},
		{`"deploy": {`, `"deploy": {"before_review": true, `, "always needs an accepted review"},
		{`"deploy": {`, `"merge": {`, "has the name of a forge's operation"},
		{`"/opt/deploy"`, `"deploy"`, "argv: must be a program's absolute path"},
		{`"inspect": ["/opt/deployed"], `, ``, "inspect: is missing"},
		{`1|2`, `1)|(.*`, "input.n: error parsing regexp"},
	} {
		_, err := ParseServicePolicy("policy", []byte(strings.Replace(servicePolicy, c[0], c[1], 1)))
		wantRefusal(t, err, c[2])
	}
}

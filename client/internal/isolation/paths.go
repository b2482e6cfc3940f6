package isolation

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/sandbox"
)

// The paths in these lists start at HOME.
var (
	// credentialPaths are hidden. So are the files directly in HOME that secretfile.IsSecretName matches.
	credentialPaths = strings.Fields(`.ssh .gnupg .password-store .pki .netrc .git-credentials .git-credential-cache .config/git/credentials
		.local/share/keyrings .local/share/kwalletd .Xauthority .ICEauthority .config/age .config/sops .config/op .op .vault-token
		.aws .azure .config/gcloud .oci .kube .boto .s3cfg .config/doctl .config/hcloud .config/rclone .fly/config.yml .databrickscfg
		.terraformrc .terraform.d/credentials.tfrc.json .pulumi/credentials.json .config/helm/registry .config/configstore .config/netlify
		.local/share/com.vercel.cli .config/.wrangler .wrangler .docker/config.json .config/containers/auth.json .config/lxc .config/incus
		.config/gh .config/hub .config/glab-cli .config/tea .config/github-copilot .subversion/auth
		.pgpass .my.cnf .mylogin.cnf .pypirc .config/pypoetry/auth.toml .local/share/uv/credentials .cargo/credentials .cargo/credentials.toml
		.gem/credentials .local/share/gem/credentials .composer/auth.json .config/composer/auth.json .m2/settings-security.xml
		.huggingface/token .cache/huggingface/token .cache/huggingface/stored_tokens .kaggle
		.mozilla .config/mozilla .thunderbird .config/google-chrome .config/chromium .config/BraveSoftware .config/microsoft-edge
		snap/firefox snap/chromium .var/app .config/Slack .config/Code/User/globalStorage
		.bash_history .zsh_history .python_history .psql_history .mysql_history .local/share/fish/fish_history`)

	// settingsPaths are files that tools need and that may hold credentials. They are shown without those values.
	settingsPaths = strings.Fields(`.npmrc .yarnrc .yarnrc.yml .bunfig.toml .config/pip/pip.conf .pip/pip.conf .config/uv/uv.toml .condarc
		.config/go/env .cargo/config.toml .m2/settings.xml .gradle/gradle.properties .bundle/config .nuget/NuGet/NuGet.Config
		.gitconfig .config/git/config .curlrc .wgetrc .profile .bashrc .bash_profile .bash_aliases .zshrc .zshenv .zprofile
		.gitconfig.local .bashrc.local .zshrc.local .bash_login .zlogin .config/fish/config.fish .config/fish/fish_variables`)

	// cachePaths are never listed as changes. With Landlock they are written through, because they would otherwise be empty.
	cachePaths = strings.Fields(`.cache .npm/_cacache go/pkg .cargo/registry .cargo/git .cargo/.package-cache .cargo/.package-cache-mutate
		.m2/repository .gradle/caches .gradle/wrapper .local/share/pnpm/store .yarn/berry/cache .bun/install/cache .nuget/packages .ccache`)

	// toolStatePaths change whenever a tool runs, and are not listed either. With Landlock they start empty, or as a copy of the file.
	toolStatePaths = strings.Fields(`.npm .cargo/.global-cache .config/go/telemetry .rustup/tmp .rustup/downloads
		.gradle/daemon .gradle/native .gradle/.tmp .gradle/notifications .gradle/workers .local/state/pnpm .wget-hsts .lesshst`)
)

// systemCredentialPatterns match what uid 0 can read with no capability, and what containers and WSL mount.
var systemCredentialPatterns = strings.Fields(`/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh/ssh_host_*_key /etc/ssl/private
	/etc/krb5.keytab /etc/ace/secrets /var/lib/ace /var/lib/docker /var/lib/containers /run/secrets /run/credentials /mnt/wslg`)

// relocations maps each variable to the path below HOME that it takes the place of.
var relocations = map[string]string{
	"XDG_CACHE_HOME": ".cache", "XDG_CONFIG_HOME": ".config", "XDG_DATA_HOME": ".local/share", "XDG_STATE_HOME": ".local/state",
	"GOPATH": "go", "GOMODCACHE": "go/pkg/mod", "GOCACHE": ".cache/go-build", "GOENV": ".config/go/env",
	"CARGO_HOME": ".cargo", "RUSTUP_HOME": ".rustup", "CARGO_TARGET_DIR": ".cache/cargo-target", "GRADLE_USER_HOME": ".gradle",
	"npm_config_cache": ".npm", "NPM_CONFIG_CACHE": ".npm", "npm_config_userconfig": ".npmrc", "NPM_CONFIG_USERCONFIG": ".npmrc",
	"YARN_CACHE_FOLDER": ".cache/yarn", "PIP_CACHE_DIR": ".cache/pip", "UV_CACHE_DIR": ".cache/uv", "PIP_CONFIG_FILE": ".config/pip/pip.conf",
	"CCACHE_DIR": ".ccache", "SCCACHE_DIR": ".cache/sccache", "HF_HOME": ".cache/huggingface", "GIT_CONFIG_GLOBAL": ".gitconfig",
	"ZDOTDIR": ".", "HISTFILE": ".bash_history", "GNUPGHOME": ".gnupg", "PASSWORD_STORE_DIR": ".password-store", "NETRC": ".netrc", "XAUTHORITY": ".Xauthority", "PGPASSFILE": ".pgpass",
	"AWS_SHARED_CREDENTIALS_FILE": ".aws/credentials", "AZURE_CONFIG_DIR": ".azure", "CLOUDSDK_CONFIG": ".config/gcloud",
	"KUBECONFIG": ".kube/config", "DOCKER_CONFIG": ".docker", "REGISTRY_AUTH_FILE": ".config/containers/auth.json", "GH_CONFIG_DIR": ".config/gh",
}

// relocation is one value of a variable that takes the place of the path original below HOME.
type relocation struct{ variable, original, path string }

// listRelocations returns the absolute paths that env gives for the variables of table.
func listRelocations(env, table map[string]string) (found []relocation) {
	for variable, original := range table {
		for _, path := range filepath.SplitList(env[variable]) {
			if filepath.IsAbs(path) {
				found = append(found, relocation{variable, filepath.Join("/", original), filepath.Clean(path)})
			}
		}
	}
	slices.SortFunc(found, func(a, b relocation) int { return strings.Compare(a.path, b.path) })
	return found
}

// expandPaths returns the resolved paths that names, which start at HOME, have with and without the relocations.
func (b *builder) expandPaths(names ...string) (paths []string) {
	for _, name := range names {
		if name = filepath.Join("/", name); b.home != "" {
			paths = append(paths, b.resolvePath(filepath.Join(b.home, name)))
		}
		for _, moved := range b.relocations {
			if sandbox.IsWithin(name, moved.original) {
				paths = append(paths, b.resolvePath(filepath.Join(moved.path, strings.TrimPrefix(name, moved.original))))
			} else if sandbox.IsWithin(moved.original, name) {
				paths = append(paths, b.resolvePath(moved.path))
			}
		}
	}
	return paths
}

// listLinks returns those of names that are symbolic links, as paths of the links. expandPaths gives their targets.
func (b *builder) listLinks(names []string) (paths []string) {
	for _, name := range names {
		for _, directory := range b.expandPaths(filepath.Dir(name)) {
			if path := filepath.Join(directory, filepath.Base(name)); b.resolvePath(path) != path {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// resolvePath returns path without symbolic links, as far as it exists.
func (b *builder) resolvePath(path string) string {
	path = filepath.Clean(path)
	if resolved, isCached := b.resolved[path]; isCached || path == filepath.Dir(path) {
		return filepath.Join("/", resolved)
	}
	resolved := filepath.Join(b.resolvePath(filepath.Dir(path)), filepath.Base(path))
	if _, err := os.Readlink(resolved); err == nil {
		if target, err := filepath.EvalSymlinks(resolved); err == nil {
			resolved = target
		}
	}
	b.resolved[path] = resolved
	return resolved
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func listExisting(paths ...string) []string {
	return slices.DeleteFunc(paths, func(path string) bool { return !linuxsec.Exists(path) })
}

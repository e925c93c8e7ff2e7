package environ

import (
	"os"
	"os/user"
	"path/filepath"
	"strconv"
)

const project = "kubetest2-kops"

// CacheDir is where the project keeps what it can fetch again.
func (e Env) CacheDir() string { return e.userDir("XDG_CACHE_HOME", ".cache") }

// StateDir is where the project keeps what separate invocations must agree on.
func (e Env) StateDir() string { return e.userDir("XDG_STATE_HOME", ".local/state") }

func (e Env) userDir(variable, underHome string) string {
	if dir := e.Get(variable); filepath.IsAbs(dir) {
		return filepath.Join(dir, project)
	}
	return filepath.Join(e.home(), underHome, project)
}

// home falls back to the user database, as ssh does, since some containers have no HOME. The temporary directory
// would not do: anyone could put a record or a program there first.
func (e Env) home() string {
	if home := e.Get("HOME"); home != "" {
		return home
	}
	account, err := user.LookupId(strconv.Itoa(os.Getuid()))
	if err != nil || !filepath.IsAbs(account.HomeDir) {
		return "/"
	}
	return account.HomeDir
}

// Kubeconfig is the file that the cluster's kubeconfig is exported to: the first of Kubeconfigs.
func (e Env) Kubeconfig() string { return e.Kubeconfigs()[0] }

// Kubeconfigs returns the absolute paths of the files that KUBECONFIG lists, or else of ~/.kube/config.
func (e Env) Kubeconfigs() []string {
	var paths []string
	for _, path := range filepath.SplitList(e.Get("KUBECONFIG")) {
		if path != "" {
			paths = append(paths, e.Path(path))
		}
	}
	if paths == nil {
		return []string{filepath.Join(e.home(), ".kube", "config")}
	}
	return paths
}

// Path makes a user's path absolute. It expands a leading ~, which shells
// leave alone in --flag=~/file. An empty path stays empty.
func (e Env) Path(path string) string {
	if path == "" {
		return ""
	}
	if len(path) > 1 && path[:2] == "~/" {
		path = filepath.Join(e.home(), path[2:])
	}
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

// LookPath finds a program on this environment's PATH. It returns "" if there is none.
func (e Env) LookPath(program string) string {
	for _, dir := range filepath.SplitList(e.Get("PATH")) {
		path := filepath.Join(dir, program)
		if info, err := os.Stat(path); dir != "" && err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return e.Path(path)
		}
	}
	return ""
}

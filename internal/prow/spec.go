package prow

import (
	"encoding/json"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
)

// jobSpec is the part of Prow's JOB_SPEC that is read.
type jobSpec struct {
	Type, Job, BuildID string
	Refs               struct {
		Org, Repo string
		Pulls     []struct{ Number int }
	}
	Decoration *struct {
		Timeout     duration `json:"timeout"`
		GracePeriod duration `json:"grace_period"`
		GCS         struct {
			Bucket       string
			PathPrefix   string `json:"path_prefix"`
			PathStrategy string `json:"path_strategy"`
			DefaultOrg   string `json:"default_org"`
			DefaultRepo  string `json:"default_repo"`
		} `json:"gcs_configuration"`
	} `json:"decoration_config"`
}

// readSpec returns false unless JOB_SPEC describes a decorated job.
func readSpec(env environ.Env) (jobSpec, bool) {
	var spec jobSpec
	err := json.Unmarshal([]byte(env.Get("JOB_SPEC")), &spec)
	return spec, err == nil && spec.Decoration != nil
}

// ArtifactURL returns where Prow will serve a file of the artifacts in dir, or "" outside Prow.
func ArtifactURL(env environ.Env, dir, name string) string {
	spec, ok := readSpec(env)
	if !ok {
		return ""
	}
	gcs := spec.Decoration.GCS
	bucket := strings.TrimPrefix(gcs.Bucket, "gs://")
	if bucket == "" || strings.Contains(bucket, "://") || spec.BuildID == "" {
		return ""
	}
	root := "logs"
	switch {
	case spec.Type == "batch":
		root = "pr-logs/pull/batch"
	case spec.Type == "presubmit" && len(spec.Refs.Pulls) > 0:
		root = path.Join("pr-logs/pull", spec.repoFolder(), strconv.Itoa(spec.Refs.Pulls[0].Number))
	}
	// A script may give each call a folder of its own beneath the one that Prow uploads.
	_, beneath, _ := strings.Cut(filepath.ToSlash(dir)+"/", "/artifacts/")
	return "https://storage.googleapis.com/" + path.Join(bucket, gcs.PathPrefix, root, spec.Job, spec.BuildID, "artifacts", beneath, name)
}

func (s jobSpec) repoFolder() string {
	gcs, repo := s.Decoration.GCS, strings.ReplaceAll(s.Refs.Repo, "/", "_")
	switch ownOrg := s.Refs.Org == gcs.DefaultOrg; {
	case gcs.PathStrategy != "explicit" && ownOrg && s.Refs.Repo == gcs.DefaultRepo:
		return ""
	case gcs.PathStrategy == "legacy" && ownOrg:
		return repo
	}
	return s.Refs.Org + "_" + repo
}

package kubeconfig

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
)

// Renew writes a new admin certificate to the plan's kubeconfig, and to each of the other files that has one for
// this cluster. It returns the files that it changed.
func Renew(ctx context.Context, s *run.State, others []string) (changed []string, err error) {
	fresh, err := export(ctx, s)
	if err != nil {
		return nil, err
	}
	if err := kube.Save(s.Plan.Kubeconfig, fresh); err != nil {
		return nil, err
	}
	changed = []string{s.Plan.Kubeconfig}
	for _, path := range others {
		if _, statErr := os.Stat(path); errors.Is(statErr, fs.ErrNotExist) {
			continue
		}
		replaced, replaceErr := replaceCertificate(path, fresh)
		err = errors.Join(err, replaceErr)
		if replaced {
			changed = append(changed, path)
		}
	}
	return changed, err
}

// replaceCertificate goes by the certificate authority, since another cluster may have had the name. It changes
// only the user that kops exported.
func replaceCertificate(path string, fresh *api.Config) (bool, error) {
	file, err := kube.Load(path)
	if err != nil {
		return false, err
	}
	own := fresh.Contexts[fresh.CurrentContext]
	cluster := file.Clusters[own.Cluster]
	user := file.AuthInfos[own.AuthInfo]
	admin := fresh.AuthInfos[own.AuthInfo]
	if cluster == nil || user == nil || admin == nil || len(user.ClientCertificateData) == 0 ||
		bytes.Equal(user.ClientCertificateData, admin.ClientCertificateData) ||
		!bytes.Equal(cluster.CertificateAuthorityData, fresh.Clusters[own.Cluster].CertificateAuthorityData) {
		return false, nil
	}
	user.ClientCertificateData = admin.ClientCertificateData
	user.ClientKeyData = admin.ClientKeyData
	err = kube.Merge(path, &api.Config{AuthInfos: map[string]*api.AuthInfo{own.AuthInfo: user}, CurrentContext: file.CurrentContext})
	return err == nil, err
}

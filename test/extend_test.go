package test

import (
	"cmp"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/inventory"
	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/moto"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/google"
)

const extendedName = "long." + sandbox.DefaultZone

// An extendCase is what differs between the clouds.
type extendCase struct {
	account inventory.Account
	job     func(...string) []string
	// writeCall moves the expiry, and listCalls hide the whole cluster.
	writeCall string
	listCalls []string
	// checkList has the cloud's own checks of the running cluster.
	checkList func()
}

func TestExtendOnAWS(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		w.extendAndList(extendCase{
			account: inventory.Account{Cloud: "aws"}, job: unbooted,
			writeCall: "deny:s3:PutObject", listCalls: []string{"deny:ec2:*", "deny:autoscaling:*", "deny:s3:*"},
			checkList: func() {
				w.start("kops-e2e", "list").passes().says(`aws +eu-west-1 +yes .* 1 c5.large, 2 t3.medium +0\.\d +0\.200`)
				defer w.inject("deny:pricing:GetProducts")()
				w.start("kops-e2e", "list").passes().says(`t3.medium +0\.\d +-\n`, `has no price: the credentials lack pricing:GetProducts`)
			},
		})
	})
}

func TestExtendOnGCE(t *testing.T) {
	gceScenario(t, noBoot(), func(w *world) {
		w.extendAndList(extendCase{
			account: inventory.Account{Cloud: "gce", Project: google.Project}, job: gceUnbooted,
			writeCall: "deny:storage:objects.insert", listCalls: []string{"deny:compute:*", "deny:storage:*"},
			checkList: func() {
				w.start("kops-e2e", "list").passes().says(`yes .* 3 e2-standard-2 +0\.\d +-\n`).neverSays("price")
			},
		})
		w.expectOnlyListedPermissions()
	})
}

func (w *world) extendAndList(c extendCase) {
	name, elsewhere := "--cluster-name="+extendedName, "JOB_NAME=other XDG_STATE_HOME="+w.TempDir()
	w.start(c.job("--up", name, "--cluster-ttl=1s")...).passes()
	c.checkList()
	w.expectJanitor(c.account, "would delete")

	allow := w.inject(c.listCalls...)
	w.start("kops-e2e", "list").passes().says(` unknown `, `may still exist`)
	w.start("kops-e2e", "extend", "--by=30h").fails().says(`nothing was changed`)
	allow()
	allow = w.inject(c.writeCall)
	w.start("kops-e2e", "extend", "--by=30h").fails().says(`nothing was changed`)
	allow()
	// The second try does not add the time twice.
	w.start("kops-e2e", "extend", "--by=30h").passes().says(`now expires at .*, in (30h0m|29h59m)`)
	if left := time.Until(w.adminCertificate().NotAfter); left < 29*time.Hour {
		w.Errorf("the admin certificate lasts %s", left)
	}
	w.expectJanitor(c.account, "spared", "--yes")
	w.as(elsewhere, c.job("--up", name)...).fails().says(`has not expired`)
	w.as(elsewhere, "kops-e2e", "list", "--all", "--cloud-provider="+c.account.Cloud, "--project="+c.account.Project).passes().
		says(extendedName + ` .* yes .* in (30h0m|29h5\dm) .* ` + jobName)

	w.start("kops-e2e", "extend", extendedName, "--keep").passes().says(`is kept`)
	w.start("kops-e2e", "extend", "--by=1h").fails().says(`is kept until Down`)
	var list struct{ Clusters []inventory.Cluster }
	w.check(json.Unmarshal([]byte(w.start("kops-e2e", "list", "--all", "-o", "json").passes().output()), &list))
	if len(list.Clusters) != 1 || !list.Clusters[0].Keep || list.Clusters[0].Kops == "" {
		w.Errorf("got %+v", list)
	}

	w.as("JOB_NAME= XDG_STATE_HOME="+w.TempDir(), c.job("--down", "--force", name, "--dump-timeout=1s")...).passes()
	w.expectClean()
	w.start("kops-e2e", "list").passes().says(` no `, `is gone`)
	w.start("kops-e2e", "extend", "--keep").fails().says(`no longer exists`)
}

func (w *world) expectJanitor(account inventory.Account, want string, more ...string) {
	w.Helper()
	flags := []string{"--older-than=0s", "--cloud-provider=" + account.Cloud, "--project=" + account.Project, "--account=" + cmp.Or(account.Project, moto.Account)}
	w.janitor(append(flags, more...)...).passes().says(extendedName + ` .* ` + want)
}

// adminCertificate is the one in the kubeconfig that Up wrote.
func (w *world) adminCertificate() *x509.Certificate {
	w.Helper()
	own := must(kube.Extract(must(kube.Load(w.home(".kube", "config")))(w), extendedName, time.Now()))(w)
	block, _ := pem.Decode(own.AuthInfos[extendedName].ClientCertificateData)
	return must(x509.ParseCertificate(block.Bytes))(w)
}

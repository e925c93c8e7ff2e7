package test

import "testing"

func TestAzureSparesASharedGroup(t *testing.T) {
	onAzure.scenario(t, func(w *world) {
		const group = "resourceGroups/team"
		w.check(w.Azure.Add(group, `{"location": "uksouth"}`))
		w.check(w.Azure.Add(group+"/providers/Microsoft.Compute/disks/theirs", `{"location": "uksouth"}`))
		w.check(w.Baseline(w.ctx))
		shares := "--create-args=" + onAzure.createArgs() + " --azure-resource-group-name=team"
		w.start(onAzure.job("--up", "--down", shares)...).passes().says(`delete cluster: passed`)
		w.expectClean()

		// kops has tagged the group for the cluster, and would now delete it with the cluster's own.
		w.start(onAzure.job("--up", "--down")...).passes().says(`skipping kops`)
		w.expectClean()

		// kops deletes every security group of a shared group.
		w.check(w.Azure.Add(group+"/providers/Microsoft.Network/networkSecurityGroups/theirs", `{"location": "uksouth"}`))
		w.check(w.Baseline(w.ctx))
		w.start(onAzure.job("--up", "--down", shares)...).passes().says(`skipping kops`)
		w.expectClean()

		w.start(onAzure.job("--up", shares)...).passes()
		const network = group + "/providers/Microsoft.Network/"
		w.check(w.Azure.Add(network+"loadBalancers/"+smallName, `{"location": "uksouth"}`))
		w.check(w.Azure.Add(network+"publicIPAddresses/of-a-service", `{"location": "uksouth", "tags": {"k8s-azure-cluster-name": "`+smallName+`"}}`))
		onAzure.loseState(w)
		w.forgetRecords()
		w.start(onAzure.job("--down")...).passes()
		w.expectClean()
	})
}

func TestAzureSparesASharedGroupThatKopsNeverReached(t *testing.T) {
	onAzure.scenario(t, func(w *world) {
		w.check(w.Azure.Add("resourceGroups/team", `{"location": "uksouth"}`))
		w.check(w.Azure.Add("resourceGroups/team/providers/Microsoft.Network/networkSecurityGroups/theirs", `{"location": "uksouth"}`))
		w.check(w.Baseline(w.ctx))
		w.write("kops", "#!/bin/sh\n[ $1 != update ] || exit 1\nexec %s \"$@\"\n", toolCache.Kops())
		w.start(onAzure.job("--up", "--down", "--kops-binary-path=./kops", "--create-args=--zones=uksouth-1 --azure-resource-group-name=team")...).fails().says(`Down: passed`)
		w.expectClean()
	})
}

func TestAzureRefusesBeforeItCreates(t *testing.T) {
	onAzure.scenario(t, func(w *world) {
		w.start(onAzure.job("--up", "--down", "--upgrade-kubernetes-version=1.34.4")...).expectCause("!Up Down", "upgrade-unsupported")
		w.expectClean()

		// kops cannot delete a spec whose group it never made.
		w.write("kops", "#!/bin/sh\n[ $1 != update ] || exit 1\nexec %s \"$@\"\n", toolCache.Kops())
		w.as("BUILD_ID=3", onAzure.job("--up", "--down", "--kops-binary-path=./kops")...).fails().says(`Down: passed`)
		w.expectClean()

		// kops would take over a group of the cluster's name, and delete it at the end.
		w.check(w.Azure.Add("resourceGroups/"+smallName, `{"location": "uksouth"}`))
		w.check(w.Baseline(w.ctx))
		w.as("BUILD_ID=2", onAzure.job("--up", "--down")...).expectCause("!Up Down", "name-taken")
		w.expectClean()
	})
}

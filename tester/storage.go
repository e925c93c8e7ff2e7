package tester

import (
	"path/filepath"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

// A storageDriver is what Kubernetes' external storage tests need to know of a cloud's CSI driver.
type storageDriver struct {
	name, topologyKey string
	maxSize           string
	fileSystems       []string
	mountOptions      []string
	capabilities      []string
	// parameters make a storage class. Without any, the cluster's own existingClass is used.
	parameters    map[string]string
	existingClass string
}

var commonCapabilities = []string{"persistence", "fsGroup", "block", "exec", "multipods", "controllerExpansion", "nodeExpansion"}

var storageDrivers = map[string]storageDriver{
	"aws": {
		name: "ebs.csi.aws.com", topologyKey: "topology.ebs.csi.aws.com/zone", maxSize: "16Ti",
		fileSystems: []string{"ext4", "xfs"}, mountOptions: []string{"dirsync"}, capabilities: []string{"snapshotDataSource", "volumeLimits"},
		parameters: map[string]string{"type": "gp3", "encrypted": "true"},
	},
	"gce": {
		name: "pd.csi.storage.gke.io", topologyKey: "topology.gke.io/zone", maxSize: "64Ti",
		fileSystems: []string{"ext4"}, parameters: map[string]string{"type": "pd-balanced"},
	},
	"azure": {
		name: "disk.csi.azure.com", topologyKey: "topology.disk.csi.azure.com/zone", maxSize: "32767Gi",
		fileSystems: []string{"ext4"}, parameters: map[string]string{"skuName": "StandardSSD_LRS"},
	},
	"digitalocean": {
		name: "dobs.csi.digitalocean.com", maxSize: "16Ti", fileSystems: []string{"ext4"}, existingClass: "do-block-storage",
	},
}

// driverDefinition is the format of --storage.testdriver.
type driverDefinition struct {
	StorageClass struct {
		FromFile              string `json:",omitempty"`
		FromExistingClassName string `json:",omitempty"`
	}
	DriverInfo struct {
		Name                 string
		SupportedSizeRange   struct{ Min, Max string }
		SupportedFsType      map[string]struct{}
		SupportedMountOption map[string]struct{} `json:",omitempty"`
		TopologyKeys         []string            `json:",omitempty"`
		Capabilities         map[string]bool
	}
}

func setOf(items []string) map[string]struct{} {
	set := map[string]struct{}{}
	for _, item := range items {
		set[item] = struct{}{}
	}
	return set
}

// writeStorageDriver writes the definition of the cluster's driver into dir and returns its path, or "" if it has none.
func writeStorageDriver(f facts, dir string) (string, error) {
	driver, ok := storageDrivers[f.cloud]
	if !ok || f.noCSIDriver {
		return "", nil
	}
	var definition driverDefinition
	info := &definition.DriverInfo
	info.Name, info.SupportedSizeRange.Min, info.SupportedSizeRange.Max = driver.name, "1Gi", driver.maxSize
	info.SupportedFsType, info.SupportedMountOption = setOf(driver.fileSystems), setOf(driver.mountOptions)
	info.Capabilities = map[string]bool{"topology": driver.topologyKey != ""}
	for _, capability := range append(driver.capabilities, commonCapabilities...) {
		info.Capabilities[capability] = true
	}
	if driver.topologyKey != "" {
		info.TopologyKeys = []string{driver.topologyKey}
	}
	if definition.StorageClass.FromExistingClassName = driver.existingClass; driver.existingClass == "" {
		definition.StorageClass.FromFile = filepath.Join(dir, "storage-class.json")
		err := safefile.WriteJSON(definition.StorageClass.FromFile, storagev1.StorageClass{
			TypeMeta:    metav1.TypeMeta{APIVersion: "storage.k8s.io/v1", Kind: "StorageClass"},
			ObjectMeta:  metav1.ObjectMeta{Name: "e2e"},
			Provisioner: driver.name, Parameters: driver.parameters,
			AllowVolumeExpansion: new(true), VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
		}, 0o644)
		if err != nil {
			return "", err
		}
	}
	path := filepath.Join(dir, "storage-driver.json")
	return path, safefile.WriteJSON(path, definition, 0o644)
}

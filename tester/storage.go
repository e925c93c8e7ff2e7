package tester

import (
	"path/filepath"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

var commonCapabilities = []string{"persistence", "fsGroup", "block", "exec", "multipods", "controllerExpansion", "nodeExpansion"}

// driverDefinition is the format of --storage.testdriver.
type driverDefinition struct {
	StorageClass struct {
		FromFile              string `json:",omitempty"`
		FromExistingClassName string `json:",omitempty"`
	}
	Timeouts   map[string]string `json:",omitempty"`
	DriverInfo struct {
		Name               string
		SupportedSizeRange struct {
			Min, Max string `json:",omitempty"`
		}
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
	driver := f.traits().Storage
	if driver.Name == "" || f.noCSIDriver {
		return "", nil
	}
	var definition driverDefinition
	info := &definition.DriverInfo
	info.Name, info.SupportedSizeRange.Min, info.SupportedSizeRange.Max = driver.Name, "1Gi", driver.MaxSize
	info.SupportedFsType = setOf(driver.FileSystems)
	info.SupportedMountOption = setOf(driver.MountOptions)
	info.Capabilities, definition.Timeouts = map[string]bool{}, driver.Timeouts
	for _, capability := range append(driver.Capabilities, commonCapabilities...) {
		info.Capabilities[capability] = true
	}
	if driver.TopologyKey != "" {
		info.TopologyKeys = []string{driver.TopologyKey}
	}
	definition.StorageClass.FromExistingClassName = driver.ExistingClass
	if driver.ExistingClass == "" {
		definition.StorageClass.FromFile = filepath.Join(dir, "storage-class.json")
		err := safefile.WriteJSON(definition.StorageClass.FromFile, storagev1.StorageClass{
			TypeMeta:    metav1.TypeMeta{APIVersion: "storage.k8s.io/v1", Kind: "StorageClass"},
			ObjectMeta:  metav1.ObjectMeta{Name: "e2e"},
			Provisioner: driver.Name, Parameters: driver.Parameters,
			AllowVolumeExpansion: new(true), VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
		}, 0o644)
		if err != nil {
			return "", err
		}
	}
	path := filepath.Join(dir, "storage-driver.json")
	return path, safefile.WriteJSON(path, definition, 0o644)
}

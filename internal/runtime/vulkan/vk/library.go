package vk

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// Libraries lists what Open may be given on this machine, the best first. The first is the system's loader.
func Libraries() []string { return librariesOn(runtime.GOOS) }

func librariesOn(system string) []string {
	switch system {
	case "windows":
		return []string{"vulkan-1.dll"}
	case "darwin":
		// macOS has no Vulkan, and does not search the folders that the SDK and Homebrew install it in. MoltenVK is the
		// driver there, and also works with no loader.
		const loader = "libvulkan.1.dylib"
		libraries, folders := []string{loader}, macFolders()
		for _, name := range []string{loader, "libMoltenVK.dylib"} {
			for _, folder := range folders {
				if _, err := os.Stat(filepath.Join(folder, name)); err == nil {
					libraries = append(libraries, filepath.Join(folder, name))
				}
			}
		}
		return libraries
	}
	return []string{"libvulkan.so.1"}
}

func macFolders() (folders []string) {
	if sdk := os.Getenv("VULKAN_SDK"); sdk != "" {
		folders = append(folders, filepath.Join(sdk, "lib"))
	}
	folders = append(folders, "/usr/local/lib", filepath.Join(cmp.Or(os.Getenv("HOMEBREW_PREFIX"), "/opt/homebrew"), "lib"))
	home, err := os.UserHomeDir()
	if err != nil {
		return folders
	}
	versions, _ := os.ReadDir(filepath.Join(home, "VulkanSDK")) // Most machines have none.
	slices.SortFunc(versions, func(a, b os.DirEntry) int { return slices.Compare(numbersIn(b.Name()), numbersIn(a.Name())) })
	for _, version := range versions {
		folders = append(folders, filepath.Join(home, "VulkanSDK", version.Name(), "macOS", "lib"))
	}
	return folders
}

func numbersIn(version string) (numbers []int) {
	for part := range strings.SplitSeq(version, ".") {
		n, _ := strconv.Atoi(part)
		numbers = append(numbers, n)
	}
	return numbers
}

// remedies says how to get a loader and a driver on a system.
func remedies(system string) (loader, driver string) {
	switch system {
	case "windows":
		return "it comes with the GPU's driver", "install the newest driver from the GPU's maker"
	case "darwin":
		const both = "install the Vulkan SDK, or: brew install vulkan-loader molten-vk"
		return both, both
	}
	return "on Debian, install libvulkan1", "install the GPU's Vulkan driver (on Debian, mesa-vulkan-drivers also has one that runs on the CPU)"
}

var loaderRemedy, driverRemedy = remedies(runtime.GOOS)

// ErrNoDevice says that the loader found nothing to run on.
var ErrNoDevice = errors.New("there is no Vulkan 1.1 device: " + driverRemedy)

// Devices returns the devices of the first of some libraries that has any.
func Devices(libraries []string) ([]*PhysicalDevice, error) {
	var failure error
	for _, library := range libraries {
		instance, err := Open(library)
		if err == nil {
			var devices []*PhysicalDevice
			if devices, err = instance.PhysicalDevices(); err == nil {
				return devices, nil
			}
		}
		failure = err // A later library is known to be there, so its error says more.
	}
	return nil, failure
}

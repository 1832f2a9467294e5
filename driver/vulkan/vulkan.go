// Package vulkan runs modules on any GPU that has Vulkan 1.1. A program imports it for its effect:
//
//	import _ "github.com/tenon/tenon/driver/vulkan"
//
// tenon.WithDevice then takes "vulkan" or one like "vulkan:1", and "auto" counts these devices in. The module must
// have been compiled for the target "vulkan".
//
// The package needs no cgo, but it makes a program dynamically linked. The system's Vulkan loader is opened only when
// a Vulkan device is first looked for, so the program also starts where there is none.
package vulkan

import _ "github.com/tenon/tenon/internal/runtime/vulkan" // registers the driver

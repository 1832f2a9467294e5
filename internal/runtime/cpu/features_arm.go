package cpu

import "golang.org/x/sys/cpu"

func detect() map[string]bool {
	return map[string]bool{"vfp3d16": cpu.ARM.HasVFPv3, "neon": cpu.ARM.HasNEON, "hwdiv-arm": cpu.ARM.HasIDIVA}
}

// Package release holds nothing but the tests of what Tenon promises as a whole: that the modules of earlier releases still
// run, that one module runs alike on every device, and that the runtime stays small.
package release

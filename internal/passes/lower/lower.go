// Package lower holds the passes over the tensor IR that depend on the kind of machine. Each back end lists those that it wants.
package lower

// Replay shows what a change to the compiler does to the code that it emits. It records a hash of every kernel, host
// program and set of weights, for every target and CPU level, and compares two such records:
//
//	go run ./tools/replay -o before.txt [MODEL...]
//	go run ./tools/replay -against before.txt [MODEL...]
//
// It compiles the property test's graphs and any models that are named. It hashes LLVM IR and SPIR-V, and so runs no clang.
// With -against, it lists what changed, and its status is 1 if anything did.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
)

func main() {
	output := flag.String("o", "", "write the hashes to this `file`")
	against := flag.String("against", "", "compare the hashes with those in this `file`")
	random := flag.Uint64("graphs", 100, "how many random graphs to compile")
	flag.Parse()
	if *output == "" && *against == "" {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(*output, *against, subjects(*random, flag.Args())); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(output, against string, all []subject) error {
	var before []byte
	if against != "" {
		var err error
		if before, err = os.ReadFile(against); err != nil {
			return err
		}
	}
	now, err := replay(context.Background(), all)
	if err != nil {
		return err
	}
	if output != "" {
		if err := os.WriteFile(output, []byte(now.String()), 0o666); err != nil {
			return err
		}
	}
	if against == "" {
		return nil
	}
	changes := now.since(parse(string(before)))
	for _, change := range changes {
		fmt.Println(change)
	}
	if fmt.Printf("%d differences among %d hashes\n", len(changes), len(now)); len(changes) > 0 {
		return errors.New("the emitted code has changed")
	}
	return nil
}

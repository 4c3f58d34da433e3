// Popcount counts the set bits of standard input. From v2 on, that is one instruction a byte.
package main

import (
	"fmt"
	"io"
	"log"
	"math/bits"
	"os"
	"runtime/debug"
)

func level() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "GOAMD64" {
				return setting.Value
			}
		}
	}
	return "v1"
}

func main() {
	input, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	total := 0
	for _, b := range input {
		total += bits.OnesCount8(b)
	}
	fmt.Printf("x86-64-%s: %d bits\n", level(), total)
}

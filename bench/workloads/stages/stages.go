// stages SECONDS: four stages in turn, under Go's own profiler, which writes own.pprof.
package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"runtime/pprof"
	"sort"
	"strings"
	"time"
)

var pattern = regexp.MustCompile(`w\d*7\b`)

func stageEncode(words []string) {
	encoded, _ := json.Marshal(words)
	json.Unmarshal(encoded, new([]interface{}))
}

func stageMatch(words []string) {
	pattern.FindAllString(strings.Join(words, " "), -1)
}

func stageSort(words []string) {
	sort.Strings(append([]string(nil), words...))
}

func stageCompress(words []string) {
	writer := gzip.NewWriter(new(bytes.Buffer))
	writer.Write([]byte(strings.Join(words, " ")))
	writer.Close()
}

func main() {
	length, _ := time.ParseDuration(os.Args[1] + "s")
	var words []string
	for i := 0; i < 20000; i++ {
		words = append(words, fmt.Sprint("w", i*7919%10007))
	}
	file, _ := os.Create("own.pprof")
	pprof.StartCPUProfile(file)
	defer pprof.StopCPUProfile()
	for start := time.Now(); time.Since(start) < length; {
		for _, stage := range []func([]string){stageEncode, stageMatch, stageSort, stageCompress} {
			stage(words)
		}
	}
}

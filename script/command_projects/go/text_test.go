package text

import (
	"hash/fnv"
	"strconv"
	"testing"
)

var sink float64

func BenchmarkHash(b *testing.B) {
	text, hash := make([]byte, 16*HashSize), fnv.New32a()
	b.ResetTimer()
	for i := 0; i < b.N; i++ {
		hash.Write(text)
	}
}

func BenchmarkSum(b *testing.B) {
	values := make([]float64, 64*SumSize)
	for i := range values {
		values[i] = 0.5
	}
	b.ResetTimer()
	for i := 0; i < b.N; i++ {
		total := 0.0
		for _, value := range values {
			total += value
		}
		sink = total
	}
}

func BenchmarkTally(b *testing.B) {
	for i := 0; i < b.N; i++ {
		counts := make(map[int]int, 97)
		for j := 0; j < 4*TallySize; j++ {
			counts[j*j%97]++
		}
	}
}

func BenchmarkParse(b *testing.B) {
	for i := 0; i < b.N; i++ {
		for j := 0; j < ParseSize; j++ {
			sink, _ = strconv.ParseFloat("12345.678", 64)
		}
	}
}

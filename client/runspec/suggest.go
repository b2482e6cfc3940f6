package runspec

import (
	"slices"
	"strings"
)

// explainUnknownKey says why a key of front matter is ignored, and which option it may have been meant for.
func explainUnknownKey(key string) string {
	if slices.Contains([]string{"task", "prepared", "detach", "jobs", "project", "mapping"}, key) {
		return "is a flag of the whole command, not of one task, so it is ignored"
	}
	reason := "is not a flag of run, so it is ignored"
	if name := suggestKey(key); name != "" {
		reason += "; did you mean " + name + "?"
	}
	return reason
}

// suggestKey returns the key of front matter that is nearest to key, or "" if none is near.
func suggestKey(key string) (nearest string) {
	key = strings.Trim(strings.NewReplacer("_", "-", " ", "-").Replace(strings.ToLower(key)), "-")
	switch {
	case strings.HasPrefix(key, "depend") || slices.Contains([]string{"needs", "requires", "blocked-by"}, key):
		return "after"
	case key == "retry":
		return "retries"
	}
	maxDistance := min(len(key)/4, 2)
	for _, name := range listOptionNames(sourceFrontMatter) {
		if len(key) > len(name)+maxDistance {
			continue
		}
		if distance := getEditDistance(key, name); distance <= maxDistance {
			nearest, maxDistance = name, distance-1
		}
	}
	return nearest
}

// getEditDistance counts the insertions, deletions, substitutions and adjacent transpositions that turn a into b.
func getEditDistance(a, b string) int {
	distances := make([][]int, len(a)+1)
	for i := range distances {
		distances[i] = make([]int, len(b)+1)
		for j := range distances[i] {
			switch {
			case i == 0 || j == 0:
				distances[i][j] = i + j
			case a[i-1] == b[j-1]:
				distances[i][j] = distances[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				distances[i][j] = 1 + min(distances[i-2][j-2], distances[i-1][j], distances[i][j-1])
			default:
				distances[i][j] = 1 + min(distances[i-1][j-1], distances[i-1][j], distances[i][j-1])
			}
		}
	}
	return distances[len(a)][len(b)]
}

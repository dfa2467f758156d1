package gketest

import (
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"
)

// Pages answers list requests in pages, as an API server does. It asks for
// objects by number, so that a large cluster need not be held in memory.
func Pages(count int, object func(i int) (kind string, value Object)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
		next, _ := strconv.Atoi(r.URL.Query().Get("continue"))
		fmt.Fprint(w, `{"kind":"List","items":[`)
		separator := ""
		for sent := 0; next < count && sent < limit; next++ {
			if kind, value := object(next); strings.ToLower(kind)+"s" == path.Base(r.URL.Path) {
				fmt.Fprint(w, separator, JSON(value))
				sent, separator = sent+1, ","
			}
		}
		token := ""
		if next < count {
			token = strconv.Itoa(next)
		}
		fmt.Fprintf(w, `],"metadata":{"continue":%q}}`, token)
	})
}

// Kubeconfig returns a kubeconfig for a server that asks for no credentials.
func Kubeconfig(server string) string {
	return fmt.Sprintf("clusters: [{name: c, cluster: {server: %q}}]\ncontexts: [{name: c, context: {cluster: c}}]\ncurrent-context: c\n", server)
}

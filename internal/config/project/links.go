package project

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
)

// RefuseLink returns an error if a folder that is to be written to is a link, which a
// cloned repository can aim anywhere.
func RefuseLink(folder string) error {
	// Windows reports a junction as irregular.
	if info, err := os.Lstat(folder); err == nil && info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) != 0 {
		return fault.New(fault.Usage, "%s is a link, and this would write to the folder that it leads to", folder).
			WithHint("remove the link, or put a real folder in its place")
	}
	return nil
}

// refuseOutsideConfig returns an error if an edit of the project folder's config could
// change a file that is not the project's.
func refuseOutsideConfig(dir string) error {
	root := realPath(filepath.Dir(dir))
	for _, path := range config.Files(dir) {
		target := realPath(path)
		if relative, err := filepath.Rel(root, target); err != nil || !filepath.IsLocal(relative) {
			return fault.New(fault.Usage, "%s is a link that leads out of the project, to %s", path, target).
				WithHint("put a copy in its place, or edit the config by hand")
		}
	}
	return nil
}

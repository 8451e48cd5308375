"""One labelled data set from many videos: which frames it has, and its files."""

module races

go 1.16

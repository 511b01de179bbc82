// The workloads `shop` and `fields` as a bare loop on one core: no retries, cookies or stats.
//
//	loop START_URL FEED CONCURRENCY
package main

import (
	"bufio"
	"encoding/json"
	"log"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"sync"

	"github.com/PuerkitoBio/goquery"
	"golang.org/x/net/html"
)

type item map[string]any
type callback func(page *goquery.Document, address *url.URL)

var (
	client  http.Client
	slots   chan struct{}
	pending sync.WaitGroup
	seen    sync.Map
	writing sync.Mutex
	feed    *json.Encoder
	version = regexp.MustCompile(`version (\d+\.\d+)`)
	updated = regexp.MustCompile(`Last updated on (.+)\.`)
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func visit(address *url.URL, parse callback) {
	if _, known := seen.LoadOrStore(address.String(), true); known {
		return
	}
	pending.Add(1)
	go func() {
		defer pending.Done()
		slots <- struct{}{}
		defer func() { <-slots }()
		response, err := client.Get(address.String())
		check(err)
		defer response.Body.Close()
		page, err := goquery.NewDocumentFromReader(response.Body)
		check(err)
		parse(page, address)
	}()
}

func follow(page *goquery.Document, base *url.URL, query string, parse callback) {
	for _, href := range attributes(page, query, "href") {
		address, err := base.Parse(href)
		check(err)
		visit(address, parse)
	}
}

func write(scraped item) {
	writing.Lock()
	defer writing.Unlock()
	check(feed.Encode(scraped))
}

func attributes(page *goquery.Document, query, name string) []string {
	values := []string{}
	page.Find(query).Each(func(_ int, element *goquery.Selection) {
		if value, present := element.Attr(name); present {
			values = append(values, value)
		}
	})
	return values
}

// texts is parsel's ::text, which leaves out the text of child elements.
func texts(page *goquery.Document, query string) []string {
	values := []string{}
	for _, element := range page.Find(query).Nodes {
		for child := element.FirstChild; child != nil; child = child.NextSibling {
			if child.Type == html.TextNode {
				values = append(values, child.Data)
			}
		}
	}
	return values
}

func matches(pattern *regexp.Regexp, values []string) []string {
	groups := []string{}
	for _, value := range values {
		for _, match := range pattern.FindAllStringSubmatch(value, -1) {
			groups = append(groups, match[1])
		}
	}
	return groups
}

func first(values []string) any {
	if len(values) == 0 {
		return nil
	}
	return values[0]
}

func listing(page *goquery.Document, address *url.URL) {
	follow(page, address, "a.list", listing)
	follow(page, address, "a.product", product)
	follow(page, address, "a.chapter", chapter)
}

func product(page *goquery.Document, address *url.URL) {
	price, err := strconv.ParseFloat(texts(page, ".price")[0], 64)
	check(err)
	write(item{
		"name":  first(texts(page, "h1")),
		"price": price,
		"about": first(texts(page, "p.about")),
	})
	follow(page, address, "a.product", product)
}

func chapter(page *goquery.Document, address *url.URL) {
	write(item{
		"url":         address.String(),
		"title":       first(texts(page, "title")),
		"language":    first(attributes(page, "html", "lang")),
		"module":      first(texts(page, "h1 code span")),
		"previous":    first(attributes(page, "link[rel=prev]", "title")),
		"next":        first(attributes(page, "link[rel=next]", "title")),
		"source":      first(attributes(page, "ul.this-page-menu a[rel]", "href")),
		"breadcrumbs": texts(page, "li.nav-item > a"),
		"sections":    texts(page, "div.body h2"),
		"functions":   attributes(page, "dl.function > dt", "id"),
		"classes":     attributes(page, "dl.class > dt", "id"),
		"versions":    matches(version, texts(page, "span.versionmodified")),
		"updated":     first(matches(updated, texts(page, "div.footer"))),
	})
}

func main() {
	runtime.GOMAXPROCS(1)
	start, err := url.Parse(os.Args[1])
	check(err)
	file, err := os.Create(os.Args[2])
	check(err)
	concurrency, err := strconv.Atoi(os.Args[3])
	check(err)
	client.Transport = &http.Transport{MaxIdleConnsPerHost: concurrency}
	slots = make(chan struct{}, concurrency)
	buffer := bufio.NewWriter(file)
	feed = json.NewEncoder(buffer)
	visit(start, listing)
	pending.Wait()
	check(buffer.Flush())
	check(file.Close())
}

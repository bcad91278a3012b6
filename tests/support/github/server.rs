//! What every request meets: faults, headers that are required, renames, permissions, pages and ETags.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::{env, fs};

use base64::Engine;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::http::{Request, Response};
use super::world::World;
use super::{TOKEN, actions, issues, shapes};

pub const BASE: &str = "/api/v3";

#[derive(Debug, Clone, Copy)]
pub enum Fault {
    Status(u16),
    /// The hourly limit, which resets in this many seconds.
    PrimaryLimit(i64),
    /// With or without `retry-after`.
    SecondaryLimit(Option<u64>),
    /// The connection closes before anything is done.
    Drop,
    /// The request takes effect, and then the connection closes.
    DropReply,
    /// The connection closes half-way through the body.
    CutReply,
}

#[derive(Debug, Clone)]
pub struct Seen {
    /// The method and the address.
    pub line: String,
    /// Whether it counts against the hourly limit, which a 304 does not.
    pub counted: bool,
}

pub fn api(world: &mut World, request: &Request) -> Response {
    let response = with_faults(world, request, |world, request| {
        let response = route(world, request);
        record(request, &response);
        conditional(request, response)
    });
    world.seen.push(Seen { line: format!("{} {}", request.method, request.target), counted: response.status != 304 });
    response
}

/// Each link works once, which stands for the minute that a real one lasts.
pub fn storage(world: &mut World, request: &Request) -> Response {
    let refusal =
        |status, code| Response::bytes(status, format!("<Error><Code>{code}</Code>{}</Error>", request.target));
    if request.headers.contains_key("authorization") {
        world.tokens_sent_to_storage += 1;
        return refusal(403, "AuthenticationFailed");
    }
    let blob = world.links.remove(&request.target);
    with_faults(world, request, |_, _| match blob {
        Some(Some(bytes)) => Response::bytes(200, bytes),
        Some(None) => refusal(404, "BlobNotFound"),
        None => refusal(403, "AuthenticationFailed"),
    })
}

pub fn redirect_to_storage(world: &mut World, blob: Option<Vec<u8>>) -> Response {
    let link = format!("/blob?sig=signed-{}", world.links.len() + world.seen.len());
    let response = Response::bytes(302, "").header("location", format!("{}{link}", world.storage));
    world.links.insert(link, blob);
    response
}

fn with_faults(
    world: &mut World,
    request: &Request,
    answer: impl FnOnce(&mut World, &Request) -> Response,
) -> Response {
    let line = format!("{} {}", request.method, request.target.replace(&format!("{BASE}/repos/{}", world.name), ""));
    let due = world.faults.iter().position(|(pattern, _)| line.contains(pattern));
    match due.map(|index| world.faults.remove(index).1) {
        None => answer(world, request),
        Some(Fault::Status(status)) => Response::error(status, "Server Error"),
        Some(Fault::PrimaryLimit(seconds)) => Response::error(403, "API rate limit exceeded for installation.")
            .header("x-ratelimit-remaining", 0)
            .header("x-ratelimit-reset", Timestamp::now().as_second() + seconds),
        Some(Fault::SecondaryLimit(wait)) => {
            let refusal = |status| Response::error(status, "You have exceeded a secondary rate limit.");
            wait.map_or_else(|| refusal(403), |wait| refusal(429).header("retry-after", wait))
        }
        Some(Fault::Drop) => Response::default(),
        Some(Fault::DropReply) => Response { status: 0, ..answer(world, request) },
        Some(Fault::CutReply) => Response { cut: true, ..answer(world, request) },
    }
}

fn route(world: &mut World, request: &Request) -> Response {
    let header = |name| request.headers.get(name).map(String::as_str);
    if header("user-agent").is_none() || header("x-github-api-version") != Some("2022-11-28") {
        return Response::error(400, "Bad headers");
    }
    if header("authorization") != Some(&format!("Bearer {TOKEN}")) {
        return Response::error(401, "Bad credentials");
    }
    let Some(path) = request.path.strip_prefix(BASE) else { return Response::not_found() };
    if path == "/user" {
        return world
            .user
            .as_deref()
            .map_or_else(|| forbidden(""), |login| Response::json(200, &shapes::profile(login)));
    }
    let under = |prefix: String| path.strip_prefix(&prefix).filter(|rest| rest.is_empty() || rest.starts_with('/'));
    if let Some(rest) = world.former_name.as_ref().and_then(|name| under(format!("/repos/{name}"))) {
        let location = format!("{}/repositories/{}{rest}", world.api, shapes::REPOSITORY_ID);
        return Response::error(if request.method == "GET" { 301 } else { 307 }, "Moved Permanently")
            .header("location", location);
    }
    let rest = under(format!("/repos/{}", world.name)).or(under(format!("/repositories/{}", shapes::REPOSITORY_ID)));
    let Some(rest) = rest else { return Response::not_found() };
    let parts: Vec<&str> = rest.split('/').skip(1).collect();
    let area = match parts.first() {
        Some(&"check-runs") => "checks",
        Some(&"pulls") => "pull_requests",
        other => other.unwrap_or(&"metadata"),
    };
    let permission = format!("{area}={}", if request.method == "GET" { "read" } else { "write" });
    if world.denied.contains(&permission.as_str()) {
        return forbidden(&permission);
    }
    match area {
        "metadata" => Some(Response::json(200, &shapes::full_repository(world, None))),
        "contents" => world.files.get(&parts[1..].join("/")).map(|text| {
            let content = base64::engine::general_purpose::STANDARD.encode(text) + "\n";
            Response::json(200, &json!({ "type": "file", "encoding": "base64", "content": content }))
        }),
        "actions" | "checks" => actions::route(world, request, &parts),
        _ => issues::route(world, request, &parts),
    }
    .unwrap_or_else(Response::not_found)
}

fn forbidden(permission: &str) -> Response {
    Response::error(403, "Resource not accessible by integration").header("x-accepted-github-permissions", permission)
}

/// One page of a listing. Its link names the repository by number, and there is no link to the last page.
pub fn page<T>(world: &World, request: &Request, items: &[T], body: impl FnOnce(&[T]) -> Value) -> Response {
    let number = |name, default| request.query.get(name).map_or(default, |value| value.parse().unwrap());
    let (size, page): (usize, usize) = (number("per_page", 30).min(100), number("page", 1));
    let response = Response::json(200, &body(items.chunks(size).nth(page - 1).unwrap_or_default()));
    if page * size >= items.len() {
        return response;
    }
    let target = request.target.replace(&format!("&page={page}"), "").replacen(BASE, "", 1);
    let target = target.replace(&format!("/repos/{}", world.name), &format!("/repositories/{}", shapes::REPOSITORY_ID));
    response.header("link", format!("<{}{target}&page={}>; rel=\"next\"", world.api, page + 1))
}

/// A 304 here carries no `Link`, since the real one may not.
fn conditional(request: &Request, response: Response) -> Response {
    if request.method != "GET" || response.status != 200 {
        return response;
    }
    let mut hasher = DefaultHasher::new();
    response.body.hash(&mut hasher);
    let etag = format!("W/\"{:x}\"", hasher.finish());
    let unchanged = request.headers.get("if-none-match") == Some(&etag);
    if unchanged { Response::bytes(304, "") } else { response }.header("etag", etag)
}

fn record(request: &Request, response: &Response) {
    let Some(folder) = env::var_os("FLAKEHOST_REPLIES") else { return };
    let mut body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
    // A long page of runs is the same shape a hundred times.
    if let Some(Value::Array(runs)) = body.get_mut("workflow_runs") {
        runs.truncate(3);
    }
    let exchange = json!({
        "method": request.method, "path": request.path.replacen(BASE, "", 1), "query": request.query,
        "request": request.body, "status": response.status, "body": body,
    });
    fs::create_dir_all(&folder).unwrap();
    let name = format!("{}-{:?}.jsonl", std::process::id(), std::thread::current().id());
    let mut file =
        fs::File::options().create(true).append(true).open(std::path::Path::new(&folder).join(name)).unwrap();
    file.write_all(format!("{exchange}\n").as_bytes()).unwrap();
}
